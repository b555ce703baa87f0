//! A tree as it is learned and saved.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The vote of one tree. Votes are integers so that their sum does not depend on its order.
pub(super) const VOTE_SCALE: u16 = 1 << 15;

/// Nodes in pre-order: a split is followed by its lower subtree, then its upper one. Without links,
/// a saved tree cannot hold a cycle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tree {
    #[serde(serialize_with = "serialize_nodes", deserialize_with = "deserialize_nodes")]
    pub nodes: Vec<Node>,
    /// For each [`Node::Mixed`] in turn, the vote for each class except class 0.
    pub probabilities: Vec<u16>,
}

/// Format 1 stores this enum.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(super) enum Node {
    /// Rows whose input lies in this bin or a lower one go to the lower subtree.
    Split { input: u16, bin: u8 },
    /// A leaf that votes for one class.
    Pure(u8),
    /// A leaf with a soft vote.
    Mixed,
}

/// Format 2 stores each node as one integer, since field names would multiply the size of a forest.
#[derive(Deserialize)]
#[serde(transparent)]
struct NodeCodes(Vec<u32>);

const MIXED_CODE: u32 = 256;
const FIRST_SPLIT_CODE: u32 = 512;

impl Node {
    fn encode(self) -> u32 {
        match self {
            Self::Pure(class) => class.into(),
            Self::Mixed => MIXED_CODE,
            Self::Split { input, bin } => FIRST_SPLIT_CODE + (u32::from(input) << 8 | u32::from(bin)),
        }
    }

    fn decode(code: u32) -> Option<Self> {
        match code {
            ..MIXED_CODE => Some(Self::Pure(code as u8)),
            MIXED_CODE => Some(Self::Mixed),
            _ => Some(Self::Split {
                input: (code.checked_sub(FIRST_SPLIT_CODE)? >> 8).try_into().ok()?,
                bin: code as u8,
            }),
        }
    }
}

impl From<Vec<Node>> for NodeCodes {
    fn from(nodes: Vec<Node>) -> Self {
        Self(nodes.into_iter().map(Node::encode).collect())
    }
}

fn serialize_nodes<S: Serializer>(nodes: &[Node], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(nodes.iter().map(|node| node.encode()))
}

fn deserialize_nodes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Node>, D::Error> {
    let NodeCodes(codes) = meltwatch_core::model::upgrade::<_, Vec<Node>, _>(deserializer)?;
    codes
        .into_iter()
        .map(Node::decode)
        .collect::<Option<_>>()
        .ok_or_else(|| serde::de::Error::custom("a tree has an invalid node"))
}

impl Tree {
    /// Adds a leaf that votes for one class, and undoes the splits that then decide nothing.
    pub fn push_pure(&mut self, class: u8) {
        while matches!(self.nodes[..], [.., Node::Split { .. }, Node::Pure(lower)] if lower == class) {
            self.nodes.truncate(self.nodes.len() - 2);
        }
        self.nodes.push(Node::Pure(class));
    }

    /// Adds a leaf that votes in proportion to each class's count.
    pub fn push_leaf(&mut self, counts: &[u64]) {
        let total: u64 = counts.iter().sum();
        if let Some(only) = counts.iter().position(|&count| count == total) {
            return self.nodes.push(Node::Pure(only as u8));
        }
        self.nodes.push(Node::Mixed);
        self.probabilities
            .extend(counts[1..].iter().map(|count| (count * u64::from(VOTE_SCALE) / total) as u16));
    }
}
