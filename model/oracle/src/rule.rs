//! The rules by name, joined to their entries in the catalogue.

use std::{fmt, sync::LazyLock};

use serde::{Deserialize, Serialize, Serializer};

macro_rules! rules {
    ($($name:ident = $id:literal,)*) => {
        /// A rule. Its [entry](Rule::entry) says what it demands.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = concat!("`", $id, "`")] $name,)*
        }

        impl Rule {
            /// Every rule, in the order of the catalogue.
            pub const ALL: &[Rule] = &[$(Self::$name),*];

            /// The stable id, such as `tx.atomic-send`.
            pub fn id(self) -> &'static str {
                match self {
                    $(Self::$name => $id,)*
                }
            }
        }
    };
}

rules! {
    MessageNotInvented = "message.not-invented",
    MessageIntact = "message.intact",
    MessageDestination = "message.destination",
    MessageFailedSend = "message.failed-send",
    QueueAccepted = "queue.accepted",
    QueueNoLoss = "queue.no-loss",
    QueueNoDuplicate = "queue.no-duplicate",
    QueueOneConsumer = "queue.one-consumer",
    QueueOrder = "queue.order",
    TopicAccepted = "topic.accepted",
    TopicNoLoss = "topic.no-loss",
    TopicNoDuplicate = "topic.no-duplicate",
    TopicNoLate = "topic.no-late",
    TopicOrder = "topic.order",
    TopicNoLocal = "topic.no-local",
    DurableAccepted = "durable.accepted",
    DurableNoLoss = "durable.no-loss",
    DurableUnsubscribe = "durable.unsubscribe",
    DurableOneConsumer = "durable.one-consumer",
    ConsumerCloseStops = "consumer.close-stops",
    TxAccepted = "tx.accepted",
    TxIsolation = "tx.isolation",
    TxCommitDelivers = "tx.commit-delivers",
    TxAtomicSend = "tx.atomic-send",
    TxRollbackDiscards = "tx.rollback-discards",
    TxAbandonDiscards = "tx.abandon-discards",
    TxCommitConsumes = "tx.commit-consumes",
    TxRollbackReturns = "tx.rollback-returns",
    TxAbandonReturns = "tx.abandon-returns",
    TxAtomicAck = "tx.atomic-ack",
    TxAtomicReceiveSend = "tx.atomic-receive-send",
    TxAtomicAfterClose = "tx.atomic-after-close",
    TxAckAfterRollback = "tx.ack-after-rollback",
    AckAccepted = "ack.accepted",
    AckAuto = "ack.auto",
    AckDupsOk = "ack.dups-ok",
    AckClient = "ack.client",
    AckCumulative = "ack.cumulative",
    AckIndividual = "ack.individual",
    AckIndividualOnly = "ack.individual-only",
    AckOwnSubscription = "ack.own-subscription",
    AckUnackedReturns = "ack.unacked-returns",
    AckRecover = "ack.recover",
    NackAccepted = "nack.accepted",
    NackInTransaction = "nack.in-transaction",
    NackCumulative = "nack.cumulative",
    RedeliveryFlag = "redelivery.flag",
    RedeliveryDurableFlag = "redelivery.durable-flag",
    SelectorOnlyMatching = "selector.only-matching",
    SelectorNullLogic = "selector.null-logic",
    SelectorNoLoss = "selector.no-loss",
    SelectorRejectsInvalid = "selector.rejects-invalid",
    PriorityKept = "priority.kept",
    PriorityOrder = "priority.order",
    ExpiryEnforced = "expiry.enforced",
    ExpiryNotEarly = "expiry.not-early",
    DeadLetterArrives = "dead-letter.arrives",
    DeadLetterOnlyDead = "dead-letter.only-dead",
    DeadLetterRedeliveryLimit = "dead-letter.redelivery-limit",
    BrowseComplete = "browse.complete",
    BrowseConsumesNothing = "browse.consumes-nothing",
    TemporaryReply = "temporary.reply",
    WildcardNoLoss = "wildcard.no-loss",
    WildcardOnlyMatching = "wildcard.only-matching",
    ForwardComposite = "forward.composite",
    ForwardVirtualTopic = "forward.virtual-topic",
    DispatchPrefetch = "dispatch.prefetch",
    DispatchExclusive = "dispatch.exclusive",
    DispatchConsumerPriority = "dispatch.consumer-priority",
    DispatchMessageGroups = "dispatch.message-groups",
    OptionAccepted = "option.accepted",
    CrashQueueKept = "crash.queue-kept",
    CrashDurableKept = "crash.durable-kept",
    CrashAckKept = "crash.ack-kept",
    CrashTxAtomic = "crash.tx-atomic",
    CrashTxDiscarded = "crash.tx-discarded",
    CrashRedeliveredFlag = "crash.redelivered-flag",
    StompFrameSyntax = "stomp.frame-syntax",
    StompConnectCommand = "stomp.connect-command",
    StompVersion = "stomp.version",
    StompCrlf = "stomp.crlf",
    StompContentLength = "stomp.content-length",
    StompUserHeaders = "stomp.user-headers",
    StompHeaderEscapes = "stomp.header-escapes",
    StompHeaderSpaces = "stomp.header-spaces",
    StompRepeatedHeader = "stomp.repeated-header",
    StompMessageHeaders = "stomp.message-headers",
    StompReceipt = "stomp.receipt",
    StompRejectsInvalid = "stomp.rejects-invalid",
    StompUndefinedEscape = "stomp.undefined-escape",
    StompErrorCloses = "stomp.error-closes",
    StompErrorOrReceipt = "stomp.error-or-receipt",
    StompErrorReceiptId = "stomp.error-receipt-id",
    StompHeartBeat = "stomp.heart-beat",
    StompHeartBeatOnTime = "stomp.heart-beat-on-time",
}

/// How much a rule weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Breaking it is a violation.
    Must,
    /// Breaking it is a warning.
    Should,
}

/// A rule's entry in the catalogue.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// The stable id.
    pub id: String,
    /// Must or should.
    pub level: Level,
    /// The sections of STOMP 1.2 that ask for it.
    pub stomp: Option<String>,
    /// The sections of Jakarta Messaging that ask for it.
    pub jms: Option<String>,
    /// The feature of ActiveMQ that it comes from, where both are silent.
    pub activemq: Option<String>,
    /// What it demands.
    pub statement: String,
    /// One way to break it.
    pub example: String,
}

impl Entry {
    /// What it means for a broker to break this rule, since not every broker promises JMS.
    pub fn consequence(&self) -> &'static str {
        match (self.level, &self.stomp, &self.jms) {
            (Level::Should, ..) => "warning",
            (Level::Must, Some(_), Some(_)) => "breaks STOMP 1.2 and JMS",
            (Level::Must, Some(_), None) => "breaks STOMP 1.2",
            (Level::Must, None, Some(_)) => "weaker than JMS",
            (Level::Must, None, None) => "differs from ActiveMQ",
        }
    }

    /// The specifications and sections that it comes from.
    pub fn source(&self) -> String {
        let stomp = self.stomp.iter().map(|sections| format!("STOMP 1.2, {sections}"));
        let jms = self.jms.iter().map(|sections| format!("JMS {sections}"));
        let activemq = self.activemq.iter().map(|feature| format!("ActiveMQ, {feature}"));
        stomp.chain(jms).chain(activemq).collect::<Vec<_>>().join("; ")
    }
}

static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        rule: Vec<Entry>,
    }
    let File { rule } = toml::from_str(refmq_specs::RULES).expect("the catalogue is valid");
    let ids = Rule::ALL.iter().map(|rule| rule.id());
    assert!(ids.eq(rule.iter().map(|entry| &entry.id)), "the catalogue lists the rules in order");
    rule
});

impl Rule {
    /// The rule with this id.
    pub fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.id() == id)
    }

    /// The length of the longest id, for a table's column.
    pub fn id_width() -> usize {
        Self::ALL.iter().map(|rule| rule.id().len()).max().unwrap_or_default()
    }

    /// What the catalogue says of it.
    pub fn entry(self) -> &'static Entry {
        &CATALOGUE[self as usize]
    }

    /// Whether breaking it is a violation.
    pub fn is_must(self) -> bool {
        self.entry().level == Level::Must
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}
