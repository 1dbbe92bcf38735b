//! The rows of the recovery table, and how they are reported.

use std::fmt;

use refmq_terms::stored::Sequence;

use crate::format::{Place, names};

macro_rules! rows {
    ($($row:ident $label:literal $damage:literal $meaning:literal;)*) => {
        /// A row of the decision table in `specs/recovery.md`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Row {
            $(#[doc = $meaning] $row,)*
        }

        impl Row {
            /// Every row, in the order of the table.
            pub const ALL: &[Self] = &[$(Self::$row),*];

            /// The row's label in the table.
            #[must_use]
            pub fn label(self) -> &'static str {
                match self { $(Self::$row => $label,)* }
            }

            /// Whether the row stops the journal from opening.
            #[must_use]
            pub fn is_damage(self) -> bool {
                match self { $(Self::$row => $damage,)* }
            }

            fn meaning(self) -> &'static str {
                match self { $(Self::$row => $meaning,)* }
            }
        }
    };
}

rows! {
    Fresh "fresh" false "there is no store yet, so opening creates one";
    Leftover "leftover" false "the file is no longer needed, so opening removes it";
    CheckpointCopy "checkpoint-copy" false "this copy is missing or damaged, so the other is used";
    WholeTail "whole-tail" false "a whole frame that may not have been confirmed is kept";
    TornTail "torn-tail" false "a write that is not known to have finished is cut";
    CheckpointsLost "checkpoints-lost" true "both copies of the checkpoint are missing or damaged";
    WatermarkLost "watermark-lost" true "the record of how far the log was synced is unreadable";
    SegmentMissing "segment-missing" true "a segment that is needed is not there";
    SegmentHeader "segment-header" true "the header is damaged, or belongs to another file";
    SegmentShort "segment-short" true "the file ends before the point to which it was synced";
    FrameDamaged "frame-damaged" true "a frame that was synced is unreadable";
    FrameOvertaken "frame-overtaken" true "a frame is unreadable, and later ones prove it was synced";
    PayloadDamaged "payload-damaged" true "a payload that was synced fails its checksum";
    Inconsistent "inconsistent" true "a record passes its checksum but contradicts earlier ones";
}

/// One place where a row applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The row.
    pub row: Row,
    /// The file's name.
    pub file: String,
    /// The offset in that file.
    pub offset: u64,
    /// More about it, or nothing.
    pub detail: String,
}

impl Finding {
    pub(crate) fn new(row: Row, file: impl Into<String>, offset: u32) -> Self {
        Self { row, file: file.into(), offset: offset.into(), detail: String::new() }
    }

    pub(crate) fn damaged_payload(message: Sequence, place: Place) -> Self {
        Self::new(Row::PayloadDamaged, names::segment(place.at.segment), place.at.offset)
            .with(format!("message {message}"))
    }

    pub(crate) fn with(self, detail: String) -> Self {
        Self { detail, ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { row, file, offset, detail } = self;
        write!(f, "{file}, offset {offset}: {}", row.meaning())?;
        if !detail.is_empty() {
            write!(f, " ({detail})")?;
        }
        write!(f, " [{}]", row.label())
    }
}

/// What recovery found. It is empty after a clean stop, and shows as one line for each finding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The findings, in the order of the log.
    pub findings: Vec<Finding>,
}

impl Report {
    /// Whether something stops the journal from opening.
    #[must_use]
    pub fn has_damage(&self) -> bool {
        self.findings.iter().any(|finding| finding.row.is_damage())
    }

    /// Whether this row applied anywhere.
    #[must_use]
    pub fn has(&self, row: Row) -> bool {
        self.findings.iter().any(|finding| finding.row == row)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "  {finding}"))
    }
}
