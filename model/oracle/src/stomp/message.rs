//! A MESSAGE frame beside the SEND that it came from. The first line of the body joins the two.

use refmq_terms::wire::Frame;

use super::{Connection, request::Request};
use crate::{Judgement, Proof, Rule, judgement::Case, recent::Latest};

#[derive(Default)]
pub struct Messages {
    sends: Latest<Request>,
    /// The body's first line for each `message-id`.
    ids: Latest<String>,
}

fn first_line(frame: &Frame) -> &str {
    frame.body.split(['\n', '\0']).next().unwrap_or_default()
}

impl Messages {
    pub fn sent(&mut self, request: &Request) {
        self.sends.insert(first_line(&request.frame), request.clone());
    }

    pub fn received(
        &mut self,
        frame: &Frame,
        proof: &Proof,
        connection: &Connection,
        found: &mut Judgement,
    ) {
        let fault = self.header_fault(frame, connection);
        found.check(Rule::StompMessageHeaders, fault.is_none(), || {
            Case::new(format!("A MESSAGE {}.", fault.unwrap_or_default())).citing([proof.clone()])
        });
        let Some(send) = self.sends.remove(first_line(frame)) else { return };
        let case = |summary: String| Case::new(summary).citing([send.proof(), proof.clone()]);
        let body_rule = match send.frame.body.contains('\0') {
            true => Rule::StompContentLength,
            false => Rule::MessageIntact,
        };
        found.check(body_rule, frame.body == send.frame.body, || {
            case(format!("The body {:?} arrived as {:?}.", send.frame.body, frame.body))
        });
        for (name, sent, rule) in send.user_headers() {
            let arrived = frame.header(name);
            let rule = match arrived {
                None if !name.contains('\\') => Rule::StompUserHeaders,
                _ if send.frame.crlf => Rule::StompCrlf,
                _ => rule,
            };
            found.check(rule, arrived == Some(sent), || match arrived {
                Some(arrived) => {
                    case(format!("The header {name}:{sent} arrived as {name}:{arrived}."))
                }
                None => case(format!("The header {name} did not arrive.")),
            });
        }
    }

    fn header_fault(&mut self, frame: &Frame, connection: &Connection) -> Option<&'static str> {
        let Some(id) = frame.header("message-id") else { return Some("has no message-id") };
        let body = first_line(frame);
        let mode = frame.header("subscription").and_then(|id| connection.subscriptions.get(id));
        if self.ids.insert(id, body.to_owned()).is_some_and(|other| other != body) {
            Some("has the message-id of another message")
        } else if frame.header("destination").is_none() {
            Some("has no destination")
        } else if mode.is_none() && connection.version != "1.0" {
            Some("does not name its subscription")
        } else if mode.is_some_and(|mode| mode != "auto")
            && connection.version == "1.2"
            && frame.header("ack").is_none()
        {
            Some("that must be acknowledged has no ack header")
        } else {
            None
        }
    }
}
