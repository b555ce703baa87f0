//! Layers that have one image for each channel.

use meltwatch_core::{Error, Image, Result};
use meltwatch_io::{Layer, Layers, ReadOptions};
use std::path::{Path, PathBuf};

/// The layers of the first channel, each with its matching layers in the others.
pub(super) struct Channels(Vec<Layers>);

impl Channels {
    /// Each path is a channel, or several if `read.channel` lists words, as in `Int,Max`.
    pub fn open(paths: &[PathBuf], read: &ReadOptions) -> Result<Self> {
        Self::open_with(paths, read, |path, read| Layers::open(path, read))
    }

    /// As [`open`](Self::open), for images that need not be one series.
    pub fn open_collection(paths: &[PathBuf], read: &ReadOptions) -> Result<Self> {
        Self::open_with(paths, read, |path, read| Layers::open_collection(path, read))
    }

    fn open_with(
        paths: &[PathBuf],
        read: &ReadOptions,
        open: fn(&Path, &ReadOptions) -> Result<Layers>,
    ) -> Result<Self> {
        let words: Vec<_> = match &read.channel {
            Some(words) => words.split(',').map(|word| Some(word.trim().to_string())).collect(),
            None => vec![None],
        };
        let mut channels = Vec::new();
        for path in paths {
            for channel in words.iter().cloned() {
                channels.push(open(path, &ReadOptions { channel, ..read.clone() })?);
            }
        }
        if channels.is_empty() { Err(Error::input("no image path was given")) } else { Ok(Self(channels)) }
    }

    pub fn first(&self) -> &Layers {
        &self.0[0]
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The word that marks each channel's files; none unless every channel has one.
    pub fn names(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|layers| layers.channel().map(String::from))
            .collect::<Option<_>>()
            .unwrap_or_default()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.0.iter().flat_map(Layers::files).collect()
    }

    /// Each channel, with the index in it of the first channel's layer `index`.
    pub fn matching_indices(&self, index: usize) -> impl Iterator<Item = (&Layers, Option<usize>)> {
        let layer = &self.first().list()[index];
        let others =
            self.0[1..].iter().map(move |layers| (layers, find_matching_layer(layers.list(), layer)));
        [(self.first(), Some(index))].into_iter().chain(others)
    }

    pub fn read(&self, index: usize) -> Result<Vec<Image>> {
        let path = &self.first().list()[index].path;
        let read = |(number, (layers, position)): (usize, (&Layers, Option<usize>))| {
            layers.read(
                position
                    .ok_or_else(|| Error::input(format!("has no image in channel {number}")).in_file(path))?,
            )
        };
        (1..).zip(self.matching_indices(index)).map(read).collect()
    }
}

/// The entry of `list` with the layer's stem, or else with its number, if both names state that number.
pub(super) fn find_matching_layer(list: &[Layer], layer: &Layer) -> Option<usize> {
    let by_number = list.binary_search_by_key(&layer.number, |other| other.number).ok();
    let states_number =
        |stem: &str| stem.split(|c: char| !c.is_ascii_digit()).any(|run| run.parse() == Ok(layer.number));
    let same_stem = |&index: &usize| list[index].stem == layer.stem;
    let by_stem = by_number.filter(same_stem).or_else(|| (0..list.len()).find(same_stem));
    by_stem.or(by_number.filter(|&index| states_number(&layer.stem) && states_number(&list[index].stem)))
}
