//! A defect for each rule of STOMP framing.

use std::time::Duration;

use refmq_oracle::Rule::*;

use crate::{
    Defect, Extent, blame, fault,
    frame::{BEAT, Frame},
    proxy::{self, Fault},
};

#[rustfmt::skip]
pub const FRAMES: &[Defect<Fault>] = &[
    Defect(StompFrameSyntax, "keeps content-length in 16 bits", fault!(p, f:
        f.is("MESSAGE") && f.has("content-length") => f.set("content-length", &(f.body.len() as u16).to_string()))),
    Defect(StompConnectCommand, "knows no STOMP frame", fault!(p, f:
        f.is("STOMP") => f.refuse())),
    Defect(StompVersion, "prefers 1.0", fault!(p, f:
        f.get("accept-version").contains("1.0") => f.set("accept-version", "1.0"))),
    Defect(StompCrlf, "refuses CR LF", fault!(p, f:
        f.crlf => f.refuse())),
    Defect(StompContentLength, "ends a body at its first NUL", fault!(p, f:
        f.is("SEND") => { f.remove("content-length"); f.body.truncate(f.body.iter().take_while(|&&byte| byte != 0).count()) })),
    Defect(StompUserHeaders, "passes on only ASCII headers", fault!(p, f:
        f.is("MESSAGE") => f.headers.retain(|line| line.is_ascii()))),
    Defect(StompHeaderEscapes, "escapes twice", fault!(p, f:
        f.is("MESSAGE") => f.rewrite_headers(|line| line.replace('\\', r"\\")))),
    Defect(StompHeaderSpaces, "trims values", fault!(p, f:
        f.is("SEND") => f.rewrite_headers(|line| line.trim_end().to_owned()))),
    Defect(StompRepeatedHeader, "keeps the last of a repeated header", fault!(p, f:
        f.is("SEND") => f.headers.reverse())),
    Defect(StompMessageHeaders, "names no destination", fault!(p, f:
        f.is("MESSAGE") => f.remove("destination"))),
    Defect(StompReceipt, "never confirms a SEND", fault!(p, f:
        f.is("SEND") => f.remove("receipt"))),
    Defect(StompReceipt, "never confirms an ACK", fault!(p, f:
        f.is("ACK") => f.remove("receipt"))),
    Defect(StompReceipt, "never confirms a COMMIT", fault!(p, f:
        f.is("COMMIT") => f.remove("receipt"))),
    Defect(StompReceipt, "confirms twice", fault!(p, f:
        f.is("RECEIPT") => p.pass(f))),
    Defect(StompRejectsInvalid, "confirms a SEND to nowhere", fault!(p, f:
        f.is("SEND") && !f.has("destination") => f.ignore())),
    Defect(StompUndefinedEscape, "skips an undefined escape", fault!(p, f:
        !f.is_from_broker() => f.rewrite_headers(|line| line.replace(r"\t", "t")))),
    Defect(StompUndefinedEscape, "passes an undefined escape on", fault!(p, f:
        true => { let (from, to) = if f.is_from_broker() { ("~", r"\t") } else { (r"\t", "~") }; f.rewrite_headers(|line| line.replace(from, to)) })),
    Defect(StompErrorCloses, "carries on after an ERROR", fault!(p, f:
        f.is("SEND") && !f.has("destination") => { p.answer(f, "ERROR"); f.discard() })),
    Defect(StompErrorOrReceipt, "confirms what it refused", fault!(p, f:
        f.is("ERROR") && f.has("receipt-id") => p.then(Frame::new(f.connection, "RECEIPT").with("receipt-id", f.get("receipt-id"))))),
    Defect(StompErrorReceiptId, "names no receipt in an ERROR", fault!(p, f:
        f.is("ERROR") => f.remove("receipt-id"))),
    Defect(StompHeartBeat, "never beats", fault!(p, f:
        f.is(BEAT) => f.discard())),
    Defect(StompHeartBeatOnTime, "starts to beat late", fault!(p, f:
        f.is(BEAT) && p.now < Duration::from_secs(2) => f.discard())),
];

#[test]
fn frames() {
    insta::assert_snapshot!(blame(FRAMES, proxy::target, Extent::OwnScenarios));
}
