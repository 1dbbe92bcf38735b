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
    /// Something that a system puts in an empty volume, or an archive under a usual name.
    Harmless,
}

/// `None` for a name that no journal uses.
pub(crate) fn kind(name: &str) -> Option<Kind> {
    if let Some(finished) = name.strip_suffix(DRAFT) {
        return kind(finished).map(|_| Kind::Draft);
    }
    if let Some(rest) = name.strip_prefix(ORIGINAL) {
        return rest.split_once('.')?.0.parse().ok().map(Kind::Original);
    }
    if name == WATERMARK || CHECKPOINTS.contains(&name) {
        return Some(Kind::Control);
    }
    if matches!(name, "lost+found" | ".DS_Store" | "archive" | "data-archive") {
        return Some(Kind::Harmless);
    }
    let number = name.strip_prefix("segment-")?.strip_suffix(".log")?.parse().ok()?;
    (number > 0 && segment(number) == name).then_some(Kind::Segment(number))
}
