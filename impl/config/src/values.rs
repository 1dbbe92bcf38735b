//! Attribute values, as Spring and ActiveMQ read them.

use std::sync::LazyLock;

use regex::Regex;

pub(crate) fn flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Some(true),
        "false" | "off" | "no" | "0" => Some(false),
        _ => None,
    }
}

pub(crate) fn integer(text: &str) -> Option<i64> {
    text.trim().parse().ok()
}

/// Digits, and then perhaps a unit that is a power of 1024.
pub(crate) fn size(text: &str) -> Option<u64> {
    let text = text.trim_ascii();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number: i64 = text[..text.len() - unit.len()].parse().ok()?;
    let shift = match unit.trim_ascii().to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" => 10,
        "m" | "mb" => 20,
        "g" | "gb" => 30,
        _ => return None,
    };
    number.checked_mul(1 << shift).map(i64::unsigned_abs)
}

/// A size in the largest unit that divides it.
pub(crate) fn show_size(bytes: u64) -> String {
    let units = [(30, "gb"), (20, "mb"), (10, "kb")];
    let unit = units.into_iter().find(|&(shift, _)| bytes.trailing_zeros() >= shift);
    unit.map_or_else(
        || format!("{bytes} bytes"),
        |(shift, unit)| format!("{} {unit}", bytes >> shift),
    )
}

/// Whether text looks like a slot that a script fills in, such as `%port%` or `{{ port }}`.
pub(crate) fn is_template(text: &str) -> bool {
    static SLOT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[{$#]|%[A-Za-z]|@[A-Za-z@]|__|[A-Z]_[A-Z]").expect("the pattern is valid")
    });
    SLOT.is_match(text)
}

/// The parts of a connector's URI.
pub(crate) struct Listener<'a> {
    pub host: &'a str,
    pub port: u16,
    pub options: &'a str,
}

pub(crate) fn scheme(uri: &str) -> Option<&str> {
    let (scheme, _) = uri.trim().split_once(':')?;
    scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+').then_some(scheme)
}

pub(crate) fn listener(uri: &str) -> Option<Listener<'_>> {
    let (_, rest) = uri.trim().split_once("://")?;
    let (address, options) = rest.split_once('?').unwrap_or((rest, ""));
    let (host, port) = address.trim_end_matches('/').rsplit_once(':')?;
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let plain = !host.is_empty() && !host.contains(['@', '/', ' ']);
    plain.then_some(Listener { host, port: port.parse().ok()?, options })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_activemqs() {
        let good = [("20 mb", 20 << 20), ("1gb", 1 << 30), (" 1 G ", 1 << 30), ("512", 512)];
        for (text, bytes) in good {
            assert_eq!(size(text), Some(bytes), "{text}");
        }
        for text in ["1.5 gb", "1 tb", "1 gib", "-1", "1,000", "1 m b", "70%", "", "9999999999g"] {
            assert_eq!(size(text), None, "{text}");
        }
    }
}
