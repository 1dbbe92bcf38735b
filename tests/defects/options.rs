//! A defect for each rule about the options of messages and consumers that STOMP can reach.

use refmq_oracle::Rule::*;

use crate::{
    Defect, Extent, blame, fault,
    frame::Frame,
    proxy::{self, Fault, Proxy},
};

/// The id of a subscription that the broker makes for itself.
const THIEF: &str = "thief";

#[rustfmt::skip]
pub const OPTIONS: &[Defect<Fault>] = &[
    Defect(TopicNoLocal, "ignores noLocal", |_, f| f.remove("activemq.noLocal")),
    Defect(DurableOneConsumer, "lets two connections have one client id", fault!(p, f:
        f.is("CONNECT") && p.holder(f).is_some() => f.set("client-id", "another"))),
    Defect(SelectorOnlyMatching, "takes > for >=", |_, f| f.edit("selector", |it| it.replace("n > 9", "n >= 9"))),
    Defect(SelectorNullLogic, "finds an absent property unequal to anything", |_, f|
        f.edit("selector", |it| it.replace("'red' <> colour", "(colour IS NULL OR 'red' <> colour)"))),
    Defect(SelectorNoLoss, "takes % for one character", |_, f| f.edit("selector", |it| it.replace('%', "_"))),
    Defect(SelectorRejectsInvalid, "drops a selector that it cannot read", fault!(p, f:
        f.get("selector").contains("> >") => f.remove("selector"))),
    Defect(PriorityKept, "forgets the priority", |_, f| f.remove("priority")),
    Defect(ExpiryEnforced, "keeps messages for ever", |_, f| f.remove("expires")),
    Defect(ExpiryNotEarly, "expires at once whatever can expire", |_, f| f.edit("expires", |_| "1".into())),
    Defect(BrowseComplete, "skips the first message of a browse", fault!(p, f:
        p.is_browsed(f) && p.kept.is_empty() => { p.kept.push(f.clone()); f.discard() })),
    Defect(BrowseConsumesNothing, "empties a queue once it is browsed", fault!(p, f:
        f.is("SUBSCRIBE") && f.has("browser") => p.kept.push(f.clone()),
        f.get("browser") == "end" => steal(p),
        f.get("subscription") == THIEF => f.discard())),
    Defect(TemporaryReply, "loses the first reply", fault!(p, f:
        f.is("SEND") && f.get("destination").contains("temp-queue") && p.kept.is_empty() => { p.kept.push(f.clone()); f.ignore() })),
    Defect(WildcardNoLoss, "takes > for *", |_, f| f.edit("destination", |it| it.replace('>', "*"))),
    Defect(WildcardOnlyMatching, "takes a final * for >", fault!(p, f:
        f.get("destination").ends_with('*') => f.edit("destination", |it| it.replace('*', ">")))),
    Defect(ForwardComposite, "sends to the first queue of a list", |_, f|
        f.edit("destination", |it| it.split(',').take(1).collect())),
    Defect(ForwardVirtualTopic, "has no virtual topics", |_, f|
        f.edit("destination", |it| it.replace("/topic/VirtualTopic.", "/topic/"))),
    Defect(DispatchPrefetch, "has no prefetch limit", |_, f| f.remove("activemq.prefetchSize")),
    Defect(DispatchPrefetch, "sends one message too many", |_, f|
        f.edit("activemq.prefetchSize", |it| (it.parse::<u32>().unwrap() + 1).to_string())),
    Defect(DispatchExclusive, "has no exclusive consumers", |_, f| f.remove("activemq.exclusive")),
    Defect(DispatchConsumerPriority, "ranks all consumers alike", |_, f| f.remove("activemq.priority")),
    Defect(DispatchMessageGroups, "has no groups", |_, f| f.remove("JMSXGroupID")),
    Defect(OptionAccepted, "refuses selectors", fault!(p, f: f.has("selector") => f.refuse())),
];

/// Consumes from the queue of the browser that was kept.
fn steal(proxy: &mut Proxy) {
    let Some(browser) = proxy.kept.pop() else { return };
    let thief = Frame::new(browser.connection, "SUBSCRIBE").with("id", THIEF);
    proxy.then(thief.with("destination", browser.get("destination")));
}

#[test]
fn options() {
    insta::assert_snapshot!(blame(OPTIONS, proxy::target, Extent::OwnScenarios));
}
