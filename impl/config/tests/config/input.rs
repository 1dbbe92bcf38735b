//! Encodings, limits, secrets and damaged files.

use refmq_config::{DEPTH_MAX, FINDINGS_MAX, Level, Rule};

use crate::{ORDERS, check, describe, load, xml};

fn rules(text: impl Into<Vec<u8>>) -> Vec<Rule> {
    check(text).iter().map(|finding| finding.rule).collect()
}

#[test]
fn the_declared_encoding_is_used() {
    let declared = |encoding: &str, name: &[u8]| {
        let start = format!("<?xml version='1.0' encoding='{encoding}'?>\r\n<broker brokerName='");
        [start.as_bytes(), name, b"'/>"].concat()
    };
    let utf8 = declared("UTF-8", "中".as_bytes());
    let utf16 =
        format!("\u{feff}{}", String::from_utf8(declared("UTF-16", "中".as_bytes())).unwrap());
    for bytes in [
        [b"\xef\xbb\xbf", &utf8[..]].concat(),
        declared("GBK", b"\xd6\xd0"),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        let place = check(bytes).remove(0).place;
        assert_eq!(
            (place.line, place.excerpt.to_string()),
            (2, "<broker brokerName='中'/>".into())
        );
    }
    let wrong = check(declared("UTF-8", b"\xd6\xd0"));
    assert_eq!((wrong.len(), wrong[0].rule), (1, Rule::Encoding));
}

#[test]
fn one_pass_finds_what_lies_behind_a_typing_mistake() {
    let pasted = xml("<broker brokerName=“a”>
        </plugins><statisticBrokerPlugin/></plugins>
        <POLICIES><policyEntry\u{3000}queue=“>” memoryLimit=\"1 tb\"/></POLICIES>
        </broker>");
    let errors = check(pasted).into_iter().filter(|finding| finding.level != Level::Warning);
    insta::assert_snapshot!(errors.map(|finding| describe(&finding)).collect::<String>());
}

#[test]
fn nesting_findings_and_comparisons_are_bounded() {
    let nested =
        |depth| format!("{}<broker/>{}", "<beans>".repeat(depth), "</beans>".repeat(depth));
    assert!(!rules(nested(DEPTH_MAX - 1)).contains(&Rule::TooDeep));
    assert_eq!(rules(nested(DEPTH_MAX)), [Rule::TooDeep]);
    assert_eq!(rules(nested(50_000)), [Rule::TooDeep]);

    let strangers = xml(&format!("<broker>{}</broker>", "<stranger/>".repeat(1000)));
    assert_eq!(rules(strangers), [Rule::UnknownName; FINDINGS_MAX]);

    let entries = |count| {
        let entries = r#"<policyEntry queue=">"/>"#.repeat(count);
        rules(xml(&format!("<broker><POLICIES>{entries}</POLICIES></broker>")))
    };
    assert!(!entries(30).contains(&Rule::NotCompared));
    assert!(entries(1000).contains(&Rule::NotCompared));
}

#[test]
fn no_secret_is_quoted() {
    for secret in [
        r#"<authenticationUser password="hunter2"/>"#,
        r#"<authenticationUser pasword='hunter2'/>"#,
        r#"<authenticationUser password=“hunter2”/>"#,
        r#"<authenticationUser password=hunter2 groups="a"/>"#,
        r#"<authenticationUser username="a password="hunter2"/>"#,
        r##"<authenticationUser password="#hunter2"/>"##,
        r#"<authenticationUser password="a&hunter2;"/>"#,
        r#"<authenticationUser password="a<hunter2"/>"#,
        r#"<authenticationUser password="${unset}${unset:hunter2}"/>"#,
        r#"<property name="password" value="hunter2"/>"#,
        r#"<prop key="ann">hunter2</prop>"#,
        r#"<!-- the password is hunter2, or password="hunter2" -->"#,
        r#"<transportConnector uri="stomp://ann:hunter2@h:1"/>"#,
        r#"<transportConnector uri="stomp://h:1?a=b@c&amp;keyStorePassword=x@y&amp;hunter2"/>"#,
        r#"<replicatedLevelDB securityToken="hunter2"/>"#,
    ] {
        let text = xml(&format!("<broker><CONNECTORS>{secret}</CONNECTORS><stranger/></broker>"));
        let findings = [check(text.clone()), load(&text).unwrap_err().0].concat();
        let lines = findings.iter().map(|finding| format!("{finding} {}\n", finding.place.excerpt));
        let shown: String = lines.collect();
        assert!(shown.contains("***") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_file_cut_short_is_refused() {
    for length in (0..ORDERS.trim_end().len()).step_by(13) {
        assert_eq!(rules(&ORDERS[..length]), [Rule::Malformed], "{length}");
    }
}
