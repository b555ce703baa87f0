/// Disjoint sets of the numbers from 0. A set's root is its lowest member.
#[derive(Clone, Debug, Default)]
pub(crate) struct UnionFind {
    parents: Vec<u32>,
}

impl UnionFind {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { parents: Vec::with_capacity(capacity) }
    }

    /// Starts again with `len` sets of one.
    pub(crate) fn reset(&mut self, len: usize) {
        self.parents.clear();
        self.parents.extend(0..len as u32);
    }

    #[inline]
    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] as usize != member {
            let grandparent = self.parents[self.parents[member] as usize];
            self.parents[member] = grandparent;
            member = grandparent as usize;
        }
        member
    }

    #[inline]
    pub(crate) fn join(&mut self, a: usize, b: usize) {
        // The usual case, a run's first contact with the row above, needs no search.
        if a < b && self.parents[b] as usize == b {
            self.parents[b] = self.parents[a];
            return;
        }
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b) as u32;
    }

    /// Numbers the sets in the order of their roots. Returns how many there are, and each member's set.
    /// [`reset`](Self::reset) must come before the next `join`.
    pub(crate) fn number(&mut self) -> (usize, &[u32]) {
        let (mut count, parents) = (0, &mut self.parents[..]);
        for member in 0..parents.len() {
            // A parent is lower than its child, so it holds its number already.
            let parent = parents[member] as usize;
            let is_root = parent == member;
            parents[member] = if is_root { count } else { parents[parent] };
            count += u32::from(is_root);
        }
        (count as usize, parents)
    }

    /// Each member's set, after [`number`](Self::number).
    pub(crate) fn numbers(&self) -> &[u32] {
        &self.parents
    }
}
