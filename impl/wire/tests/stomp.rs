//! The STOMP codec: fixed cases from the specification, and seeded properties.

use std::time::Duration;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use refmq_wire::stomp::{DecodeError, Decoder, FrameWriter, HeartBeat, Item, Limits, Version};

const SMALL: Limits =
    Limits { frame_size_max_bytes: 64, header_count_max: 3, header_size_max_bytes: 40 };

type Decoded = (String, Vec<(String, String)>, Vec<u8>);

/// Every item, a heart-beat as `None`, and the error that ended the stream.
fn decode(
    bytes: &[u8],
    piece: usize,
    version: Version,
    limits: Limits,
) -> (Vec<Option<Decoded>>, Option<DecodeError>) {
    let mut decoder = Decoder::new(limits);
    decoder.set_version(version);
    let mut items = Vec::new();
    for piece in bytes.chunks(piece) {
        decoder.feed(piece);
        loop {
            match decoder.decode() {
                Ok(None) => break,
                Ok(Some(Item::HeartBeat)) => items.push(None),
                Ok(Some(Item::Frame(frame))) => {
                    let headers = frame.headers().map(|h| (h.name().into(), h.value().into()));
                    let command = frame.command().to_owned();
                    items.push(Some((command, headers.collect(), frame.body().to_vec())));
                }
                Err(error) => {
                    assert_eq!(decoder.decode().err(), Some(error), "an error is final");
                    return (items, Some(error));
                }
            }
        }
    }
    (items, None)
}

#[test]
fn values_are_spelled_by_version() {
    for (version, wire, value) in [
        (Version::V1_2, "SEND\r\na: \\r\\n\\c\\\\:\r\n\r\n\0", " \r\n:\\:"),
        (Version::V1_2, "CONNECT\na:\\t\n\n\0", "\\t"),
        (Version::V1_1, "SEND\na:\\n\r\n\n\0", "\n\r"),
        (Version::V1_1, "SEND\r\na:b\r\n\r\n\0", "b"),
        (Version::V1_0, "SEND\na: \\t \n\n\0", "\\t"),
    ] {
        let (items, _) = decode(wire.as_bytes(), 1, version, SMALL);
        assert_eq!(items[0].as_ref().unwrap().1, [("a".into(), value.into())], "{wire:?}");
    }
}

#[test]
fn bad_bytes_are_named() {
    use DecodeError::*;
    let cases: [(&[u8], _); 12] = [
        (b"SEND\na:\\t\n\n\0", UndefinedEscape),
        (b"SEND\na\\:b\n\n\0", UndefinedEscape),
        (b"SEND\na:\\\n\n\0", UndefinedEscape),
        (b"SEND\na\n", MalformedHeader),
        (b"SEND\n:a\n", MalformedHeader),
        (b"SEND\n\0", NulInHeaders),
        (b"SEND\na:\xff\n\n\0", NotUtf8),
        (b"SEND\ncontent-length:-1\n\n", InvalidContentLength),
        (b"SEND\ncontent-length:1\n\nab\0", MissingNul),
        (b"SEND\ncontent-length:999999999999999999999999\n\n", FrameTooLarge(64)),
        (b"SEND\na:\nb:\nc:\nd:\n", TooManyHeaders(3)),
        (&[b'x'; 41], HeaderTooLong(40)),
    ];
    for (wire, error) in cases {
        assert_eq!(decode(wire, 99, Version::V1_2, SMALL).1, Some(error));
    }
    assert_eq!(decode(b"SEND\na:\\r\n\n\0", 99, Version::V1_1, SMALL).1, Some(UndefinedEscape));
}

#[test]
fn the_frame_limit_is_exact() {
    let outcome = |body_bytes| {
        let wire = format!("SEND\n\n{}\0", "x".repeat(body_bytes));
        decode(wire.as_bytes(), 99, Version::V1_2, SMALL).1
    };
    assert_eq!((outcome(57), outcome(58)), (None, Some(DecodeError::FrameTooLarge(64))));
}

#[test]
fn header_text_cannot_break_a_frame_without_escapes() {
    let mut wire = Vec::new();
    FrameWriter::new(&mut wire, Version::V1_0, "MESSAGE").header("a:b", "c:\nd\0").end();
    assert_eq!(wire, "MESSAGE\na\\cb:c:\\nd\u{fffd}\n\n\0".as_bytes());
}

#[test]
fn negotiation() {
    assert_eq!(Version::negotiate(None), Some(Version::V1_0));
    assert_eq!(Version::negotiate(Some("1.1, 1.0,2.0")), Some(Version::V1_1));
    assert_eq!(Version::negotiate(Some("2.0")), None);
    let (client, server): (HeartBeat, HeartBeat) = ("5,0".parse().unwrap(), "7,9".parse().unwrap());
    assert_eq!(client.interval_to(server), Some(Duration::from_millis(9)));
    assert_eq!(server.interval_to(client), None);
    assert!("5".parse::<HeartBeat>().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn frames_round_trip(
        frames in vec((vec(("[ac:\\\\\r\né]{1,4}", "[ nr:\\\\\r\né]{0,5}"), 0..4), vec(0..3_u8, 0..9)), 1..4),
        version in prop_oneof![Just(Version::V1_1), Just(Version::V1_2)],
        piece in 1..80_usize,
    ) {
        let (mut wire, mut expected) = (Vec::new(), Vec::new());
        for (mut headers, body) in frames {
            let writer = FrameWriter::new(&mut wire, version, "SEND");
            headers.iter().fold(writer, |writer, (name, value)| writer.header(name, value)).sized_body(&body);
            wire.push(b'\n');
            headers.push(("content-length".into(), body.len().to_string()));
            expected.extend([Some(("SEND".into(), headers, body)), None]);
        }
        prop_assert_eq!(decode(&wire, piece, version, Limits::default()), (expected, None));
    }

    #[test]
    fn splitting_changes_nothing(
        wire in "(SEND\n|a:b\n|content-length:[0-3]\n|\n|\r\n|\r|\0|\\\\|é|xxxxxxxxxxxxxxx){1,24}",
        version in prop_oneof![Just(Version::V1_0), Just(Version::V1_1), Just(Version::V1_2)],
        piece in 1..9_usize,
    ) {
        let wire = wire.as_bytes();
        prop_assert_eq!(decode(wire, piece, version, SMALL), decode(wire, wire.len(), version, SMALL));
    }
}
