use super::*;
use crate::ErrorKind;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = String;

    fn try_from(rate: f64) -> Result<Self, String> {
        if rate > 0.0 { Ok(Self(rate)) } else { Err(format!("the rate is {rate}")) }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Stage {
    Plain,
    Timed(Rate),
    Pair(i16, Option<char>),
    Nested { stages: Vec<Stage>, names: BTreeMap<String, [f32; 2]> },
}

fn build_model(rate: f64) -> Stage {
    let stages = vec![Stage::Plain, Stage::Timed(Rate(rate)), Stage::Pair(-300, Some('é'))];
    Stage::Nested { stages, names: [("a".into(), [0.1, -2.0])].into() }
}

/// The same value in format 1, as release 0.1.0 wrote it, and in format 2.
fn encode_both(model: &impl Serialize) -> [Vec<u8>; 2] {
    let body = postcard::to_stdvec(&("cat", model)).unwrap();
    let format_1 = [b"MELTWTCH\x01\0\0\0", &crc32fast::hash(&body).to_le_bytes()[..], &body].concat();
    [format_1, to_bytes("cat", model).unwrap()]
}

#[test]
fn both_formats_round_trip_and_check_the_kind() {
    for (bytes, version) in encode_both(&build_model(300.0)).iter().zip(1..) {
        assert_eq!(from_bytes::<Stage>(bytes, "cat").unwrap(), build_model(300.0));
        assert_eq!(from_bytes::<Stage>(bytes, "dog").unwrap_err().kind(), ErrorKind::ModelMismatch);
        let header = ModelHeader::parse(&bytes[..24]).unwrap().unwrap();
        assert_eq!((header.version, header.kind.as_str()), (version, "cat"));
    }
}

#[test]
fn bit_flips_and_truncation_are_detected() {
    for bytes in encode_both(&build_model(300.0)) {
        for bit in 0..8 * bytes.len() {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            let error = from_bytes::<Stage>(&flipped, "cat").unwrap_err();
            let expected = if bit / 8 < 12 { ErrorKind::UnsupportedFormat } else { ErrorKind::CorruptData };
            assert_eq!(error.kind(), expected, "bit {bit}");
            assert_eq!(error.to_string().contains("version"), (8..12).contains(&(bit / 8)), "bit {bit}");
            assert!(from_bytes::<Stage>(&bytes[..bit / 8], "cat").is_err());
        }
    }
}

#[test]
fn added_renamed_and_retyped_fields_decode_from_format_1() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Current {
        renamed: u8,
        #[serde(default, deserialize_with = "since_format_2")]
        added: Option<f32>,
        #[serde(deserialize_with = "upgrade::<_, f32, _>")]
        widened: f64,
    }
    let [format_1, _] = encode_both(&(7u8, 1.5f32));
    assert_eq!(
        from_bytes::<Current>(&format_1, "cat").unwrap(),
        Current { renamed: 7, added: None, widened: 1.5 }
    );
    let current = Current { renamed: 7, added: Some(2.0), widened: 0.1 };
    assert_eq!(from_bytes::<Current>(&to_bytes("cat", &current).unwrap(), "cat").unwrap(), current);
}

#[test]
fn format_2_matches_fields_by_name() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Fields {
        second: u8,
        #[serde(default)]
        absent: u8,
    }
    let bytes = to_bytes("cat", &BTreeMap::from([("first", 1), ("second", 2)])).unwrap();
    assert_eq!(from_bytes::<Fields>(&bytes, "cat").unwrap(), Fields { second: 2, absent: 0 });
}

#[test]
fn validation_messages_are_preserved() {
    for bytes in encode_both(&build_model(-1.0)) {
        assert!(from_bytes::<Stage>(&bytes, "cat").unwrap_err().to_string().contains("the rate is -1"));
    }
    struct Custom;
    impl Serialize for Custom {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("MyFilter cannot be saved"))
        }
    }
    assert!(to_bytes("cat", &(1, [Custom])).unwrap_err().to_string().contains("MyFilter"));
}

#[test]
fn deep_nesting_and_oversized_lists_are_rejected() {
    let deep =
        (0..100).fold(Stage::Plain, |inner, _| Stage::Nested { stages: vec![inner], names: [].into() });
    for bytes in encode_both(&deep) {
        assert!(from_bytes::<Stage>(&bytes, "cat").unwrap_err().to_string().contains("nested too deeply"));
    }
    let [format_1, _] = encode_both(&u64::MAX);
    assert_eq!(from_bytes::<Vec<()>>(&format_1, "cat").unwrap_err().kind(), ErrorKind::CorruptData);
}
