//! The names of a journal's files.

pub(crate) const CHECKPOINTS: [&str; 2] = ["checkpoint-a", "checkpoint-b"];
pub(crate) const WATERMARK: &str = "watermark";
const DRAFT: &str = ".tmp";
const ORIGINAL: &str = "before-repair-";

pub(crate) fn segment(number: u32) -> String {
    format!("segment-{number:010}.log")
}

/// The name under which a file is written, before it is renamed.
pub(crate) fn draft(name: &str) -> String {
    format!("{name}{DRAFT}")
}

/// The name under which a repair keeps a file.
pub(crate) fn original(repair: u32, name: &str) -> String {
    format!("{ORIGINAL}{repair}.{name}")
}

/// What a name in the directory stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Segment(u32),
    /// A checkpoint or the watermark.
    Control,
    Draft,
    /// A file as it was before the repair with this number.
    Original(u32),
    /// Part of ActiveMQ's store, or a near miss of a name above. It may hold messages that
    /// somebody expects to be served.
    Foreign,
    /// Anything else, which is left alone.
    Unrelated,
}

pub(crate) fn kind(name: &str) -> Kind {
    own_kind(name).unwrap_or_else(|| {
        let name = name.to_ascii_lowercase();
        let numbered = |prefix| {
            let rest = name.strip_prefix(prefix);
            rest.is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
        };
        let stem = name.split(['.', ' ', '~']).next().unwrap_or_default();
        let imitates = numbered("segment-") || is_control(stem);
        let is_activemq = (numbered("db-") && name.ends_with(".log"))
            || matches!(&*name, "db.data" | "db.redo" | "db.free" | "kahadb" | "leveldb");
        if imitates || is_activemq { Kind::Foreign } else { Kind::Unrelated }
    })
}

fn is_control(name: &str) -> bool {
    name == WATERMARK || CHECKPOINTS.contains(&name)
}

fn own_kind(name: &str) -> Option<Kind> {
    if let Some(finished) = name.strip_suffix(DRAFT) {
        return own_kind(finished).map(|_| Kind::Draft);
    }
    if let Some(rest) = name.strip_prefix(ORIGINAL) {
        return rest.split_once('.')?.0.parse().ok().map(Kind::Original);
    }
    if is_control(name) {
        return Some(Kind::Control);
    }
    let number = name.strip_prefix("segment-")?.strip_suffix(".log")?.parse().ok()?;
    (number > 0 && segment(number) == name).then_some(Kind::Segment(number))
}
