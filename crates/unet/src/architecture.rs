//! The graph of the network.
//!
//! Each level has two 3 x 3 convolutions on the way down and two on the way up, with a leaky ReLU after each
//! but the last, which gives the logits. Skip connections are added, not concatenated. There is no batch
//! normalisation, so the patches of a batch are independent and each stays in one core's cache.

use crate::tensor::{GROUP, LANES};
use meltwatch_core::{Result, check};

const MAX_LEVELS: usize = 5;
const MAX_WIDTH: usize = 128;
pub(crate) const MAX_CHANNELS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Input,
    /// `layer` indexes [`Architecture::layer_shapes`].
    Convolution {
        layer: usize,
        is_activated: bool,
    },
    MaxPool,
    /// `skip` is the index of the node that is added.
    UpsampleAdd {
        skip: usize,
    },
}

/// An operation on the output of the preceding node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub operation: Operation,
    /// The output has 1 / 2^level of the input's resolution.
    pub level: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Architecture {
    pub nodes: Vec<Node>,
    /// The (input, output) channel counts of each convolution.
    pub layer_shapes: Vec<(usize, usize)>,
    pub level_count: usize,
}

impl Architecture {
    /// The network reads `channel_count` image channels and then the orientation channel.
    pub fn new(channel_count: usize, widths: &[usize], class_count: usize) -> Result<Self> {
        check::ensure_in_range("channel_count", channel_count, 1..=MAX_CHANNELS)?;
        check::ensure_in_range("class_count", class_count, 2..=255)?;
        let is_valid = (1..=MAX_LEVELS).contains(&widths.len())
            && widths.iter().all(|width| (1..=MAX_WIDTH).contains(width) && width.is_multiple_of(LANES));
        let expected = format_args!("1 to {MAX_LEVELS} multiples of {LANES}, each at most {MAX_WIDTH}");
        check::ensure(is_valid, "widths", format_args!("{widths:?}"), expected)?;

        let level_count = widths.len();
        let mut graph = Self {
            nodes: vec![Node { operation: Operation::Input, level: 0 }],
            layer_shapes: Vec::new(),
            level_count,
        };
        let mut skips = Vec::new();
        // The channels that leave a level upwards.
        let output_width = |level: usize| level.checked_sub(1).map_or(class_count, |upper| widths[upper]);
        for (level, &width) in widths.iter().enumerate() {
            if level > 0 {
                skips.push(graph.nodes.len() - 1);
                graph.nodes.push(Node { operation: Operation::MaxPool, level });
            }
            let input_width = if level == 0 { channel_count + 1 } else { widths[level - 1] };
            let is_bottom = level + 1 == level_count;
            graph.push_convolution(level, input_width, width);
            graph.push_convolution(level, width, if is_bottom { output_width(level) } else { width });
        }
        for (level, skip) in skips.into_iter().enumerate().rev() {
            graph.nodes.push(Node { operation: Operation::UpsampleAdd { skip }, level });
            graph.push_convolution(level, widths[level], widths[level]);
            graph.push_convolution(level, widths[level], output_width(level));
        }
        if let Some(Node { operation: Operation::Convolution { is_activated, .. }, .. }) =
            graph.nodes.last_mut()
        {
            *is_activated = false;
        }
        Ok(graph)
    }

    fn push_convolution(&mut self, level: usize, input_count: usize, output_count: usize) {
        let operation = Operation::Convolution { layer: self.layer_shapes.len(), is_activated: true };
        self.nodes.push(Node { operation, level });
        self.layer_shapes.push((input_count, output_count));
    }

    /// The side of the coarsest pooling cell. The output is equivariant to shifts by multiples of it.
    pub fn alignment(&self) -> usize {
        1 << (self.level_count - 1)
    }

    /// The width of an input must be a multiple of this.
    pub fn width_multiple(&self) -> usize {
        GROUP * self.alignment()
    }

    /// The radius of the receptive field, rounded up to the alignment.
    pub fn margin(&self) -> usize {
        let radius = |node: &Node| match node.operation {
            Operation::Convolution { .. } | Operation::UpsampleAdd { .. } => 1 << node.level,
            Operation::Input | Operation::MaxPool => 0,
        };
        self.nodes.iter().map(radius).sum::<usize>().next_multiple_of(self.alignment())
    }

    /// For each node, the index of its buffer when only skip connections outlive the next node.
    pub fn assign_shared_buffers(&self) -> Vec<usize> {
        let is_skip =
            |index: usize| self.nodes.get(index + 1).is_some_and(|next| next.operation == Operation::MaxPool);
        let buffer =
            |(index, node): (usize, &Node)| 3 * node.level + if is_skip(index) { 2 } else { index % 2 };
        self.nodes.iter().enumerate().map(buffer).collect()
    }
}
