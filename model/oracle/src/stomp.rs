//! The rules of STOMP framing, judged on conversations that were recorded frame by frame.

mod heart_beat;
mod message;
mod request;

use std::collections::BTreeMap;

use refmq_terms::{
    ConnectionId,
    wire::{Frame, Wire},
};

use self::{heart_beat::Silence, message::Messages, request::Request};
use crate::{Judgement, Line, Proof, Rule, judgement::Case};

/// A receipt is missing once the broker has sent this many other frames, over this long.
const RECEIPT_PATIENCE: (u64, u64) = (10, 3_000);

#[derive(Default)]
pub(crate) struct Monitor {
    now_ms: u64,
    connections: BTreeMap<ConnectionId, Connection>,
    /// Versions that the broker has agreed to speak.
    spoken: Vec<String>,
    /// For each rule, a refusal of a frame that needed it, and whether a plain one worked since.
    refusals: BTreeMap<Rule, (Vec<Proof>, bool)>,
    messages: Messages,
}

/// The receipt that a request asks for, which is none for a CONNECT, and its line.
type Question = (Option<String>, Line);

#[derive(Default)]
struct Connection {
    version: String,
    /// Its CONNECT, and the frames that asked for a receipt, until they are answered.
    unanswered: BTreeMap<Question, Request>,
    /// How many frames the broker has sent on it, and when it sent the last.
    frames: u64,
    last_frame_ms: u64,
    /// The ack mode of each subscription.
    subscriptions: BTreeMap<String, String>,
    /// Its first ERROR, and the line of the frame that certainly caused it.
    error: Option<(Proof, Option<Line>)>,
    silence: Option<Silence>,
}

impl Monitor {
    pub fn set_clock(&mut self, now_ms: u64) {
        self.now_ms = now_ms;
    }

    pub fn observe(&mut self, line: Line, wire: &Wire, found: &mut Judgement) {
        match wire {
            Wire::Sent(frame) => self.sent(line, frame),
            Wire::Received(frame) => self.received(line, frame, found),
            Wire::HeartBeat(id) => {
                if let Some(silence) = self.connections.get_mut(id).and_then(|c| c.silence.as_mut())
                {
                    found.exercise(Rule::StompHeartBeat);
                    found.exercise(Rule::StompHeartBeatOnTime);
                    silence.end(self.now_ms);
                }
            }
            Wire::Garbled { connection, reason } => {
                self.connections.remove(connection);
                found.violate(Rule::StompFrameSyntax, || {
                    Case::new(format!("The broker sent bytes that are no frame: {reason}"))
                        .at(line, format!("connection {connection} cannot be read any further"))
                });
            }
            Wire::Closed(id) => {
                let Some(connection) = self.connections.remove(id) else { return };
                let closed = Proof { line, text: "the broker closes the connection".to_owned() };
                match (&connection.error, connection.sole_request()) {
                    (Some(_), _) => found.exercise(Rule::StompErrorCloses),
                    (None, Some(request)) => self.refused(request, closed, found),
                    (None, None) => {}
                }
            }
            Wire::Left(id) => self.left(line, *id, found),
        }
    }

    fn sent(&mut self, line: Line, frame: &Frame) {
        let connection = self.connections.entry(frame.connection).or_default();
        let request = Request::new(line, self.now_ms, frame, connection);
        match (frame.command.as_str(), frame.header("id")) {
            ("SUBSCRIBE", Some(id)) => {
                let mode = frame.header("ack").unwrap_or("auto").to_owned();
                connection.subscriptions.entry(id.to_owned()).or_insert(mode);
            }
            ("SEND", _) if request.is_valid() => self.messages.sent(&request),
            _ => {}
        }
        let receipt = frame.header("receipt").filter(|_| !request.is_connect());
        if request.is_connect() || receipt.is_some() {
            connection.unanswered.insert((receipt.map(str::to_owned), line), request);
        }
    }

    fn received(&mut self, line: Line, frame: &Frame, found: &mut Judgement) {
        for (&id, connection) in &mut self.connections {
            match &mut connection.silence {
                Some(silence) if id == frame.connection => silence.end(self.now_ms),
                Some(silence) => silence.witness(line, self.now_ms, found),
                None => {}
            }
        }
        let proof = describe(line, "the broker sends", frame);
        let known = ["CONNECTED", "MESSAGE", "RECEIPT", "ERROR"].contains(&frame.command.as_str());
        found.check(Rule::StompFrameSyntax, known, || {
            Case::new("The broker sent a frame with no server's command.").citing([proof.clone()])
        });
        let Some(connection) = self.connections.get_mut(&frame.connection) else { return };
        (connection.frames, connection.last_frame_ms) = (connection.frames + 1, self.now_ms);
        match frame.command.as_str() {
            "CONNECTED" => self.connected(frame, proof, found),
            "RECEIPT" => self.receipt(frame, proof, found),
            "ERROR" => self.error(frame, proof, found),
            "MESSAGE" => self.messages.received(frame, &proof, connection, found),
            _ => {}
        }
    }

    fn connected(&mut self, frame: &Frame, proof: Proof, found: &mut Judgement) {
        let Some(connection) = self.connections.get_mut(&frame.connection) else { return };
        let Some(request) = connection.take_request(None) else { return };
        let chosen = frame.header("version").unwrap_or("1.0");
        let offered = request.offered_versions();
        let better =
            |spoken: &String| offered.contains(&spoken.as_str()) && spoken.as_str() > chosen;
        let best = offered.contains(&chosen) && !self.spoken.iter().any(better);
        found.check(Rule::StompVersion, best, || {
            Case::new(format!("The broker picked version {chosen} from {}.", offered.join(", ")))
                .citing([request.proof(), proof.clone()])
        });
        if !self.spoken.iter().any(|spoken| spoken == chosen) {
            self.spoken.push(chosen.to_owned());
        }
        chosen.clone_into(&mut connection.version);
        connection.silence = Silence::agreed(&request.frame, frame, proof, self.now_ms);
        self.accepted(&request, found);
    }

    fn receipt(&mut self, frame: &Frame, proof: Proof, found: &mut Judgement) {
        let Some(connection) = self.connections.get_mut(&frame.connection) else { return };
        let request = frame.header("receipt-id").and_then(|id| connection.take_request(Some(id)));
        found.check(Rule::StompReceipt, request.is_some(), || {
            Case::new("A RECEIPT came that no frame was waiting for.").citing([proof.clone()])
        });
        let Some(request) = request else { return };
        let case = |summary| Case::new(summary).citing([request.proof(), proof.clone()]);
        match (&connection.error, request.invalid) {
            (Some((error, cause)), _) if *cause == Some(request.line) => {
                found.violate(Rule::StompErrorOrReceipt, || {
                    case("A frame got an ERROR, and then a RECEIPT.").citing([error.clone()])
                });
            }
            (Some((error, _)), _) if error.line < request.line => {
                found.violate(Rule::StompErrorCloses, || {
                    case("The connection still worked after an ERROR.").citing([error.clone()])
                });
            }
            (Some(_), _) => {}
            (None, Some(rule)) => found.violate(rule, || case("An invalid frame got a RECEIPT.")),
            (None, None) => self.accepted(&request, found),
        }
    }

    fn error(&mut self, frame: &Frame, proof: Proof, found: &mut Judgement) {
        let Some(connection) = self.connections.get_mut(&frame.connection) else { return };
        if connection.error.is_some() {
            return;
        }
        let named = frame.header("receipt-id").and_then(|id| connection.oldest(Some(id)));
        let cause = named.map(|(_, request)| request).or(connection.sole_request()).cloned();
        let named = named.is_some();
        connection.error = Some((proof.clone(), cause.as_ref().map(|request| request.line)));
        connection.silence = None;
        let Some(request) = cause else { return };
        if !request.is_connect() {
            found.exercise(Rule::StompErrorOrReceipt);
        }
        // A frame that cannot be parsed has no receipt header to speak of.
        if !request.is_connect() && request.invalid != Some(Rule::StompUndefinedEscape) {
            found.check(Rule::StompErrorReceiptId, named, || {
                Case::new("An ERROR did not name the receipt of the frame that caused it.")
                    .citing([request.proof(), proof.clone()])
            });
        }
        self.refused(&request, proof, found);
    }

    fn accepted(&mut self, request: &Request, found: &mut Judgement) {
        match request.needs() {
            Some(rule) => found.exercise(rule),
            None => self.refusals.values_mut().for_each(|(_, plain_worked)| *plain_worked = true),
        }
    }

    /// Blames a feature once it is refused twice, while plain frames work.
    fn refused(&mut self, request: &Request, answer: Proof, found: &mut Judgement) {
        if let Some(rule) = request.invalid {
            return found.exercise(rule);
        }
        let offered = request.offered_versions();
        let common = self.spoken.iter().any(|spoken| offered.contains(&spoken.as_str()));
        let Some(rule) = request.needs() else { return };
        if rule == Rule::StompVersion && !common {
            return found.exercise(rule);
        }
        let refusal = vec![request.proof(), answer];
        if let Some((first, true)) = self.refusals.insert(rule, (refusal.clone(), false)) {
            found.violate(rule, || {
                Case::new("The broker refused a valid frame twice, while it took plainer ones.")
                    .citing(first)
                    .citing(refusal)
            });
        }
    }

    fn left(&mut self, line: Line, id: ConnectionId, found: &mut Judgement) {
        let Some(connection) = self.connections.remove(&id).filter(|c| c.error.is_none()) else {
            return;
        };
        let overtaken = |request: &Request| {
            let waited_ms = connection.last_frame_ms.saturating_sub(request.sent_ms);
            (connection.frames - request.frames_before, waited_ms)
        };
        let overdue = |request: &&Request| {
            let (frames, waited_ms) = overtaken(request);
            request.is_owed_an_answer()
                && frames >= RECEIPT_PATIENCE.0
                && waited_ms >= RECEIPT_PATIENCE.1
        };
        if let Some(request) =
            connection.unanswered.values().filter(overdue).min_by_key(|it| it.line)
        {
            let (frames, waited_ms) = overtaken(request);
            found.violate(Rule::StompReceipt, || {
                Case::new("A frame that asked for a RECEIPT got neither that nor an ERROR.")
                    .citing([request.proof()])
                    .at(line, format!("{frames} other frames have come, over {waited_ms} ms"))
            });
        }
    }
}

impl Connection {
    /// The oldest request that waits for this receipt.
    fn oldest(&self, receipt: Option<&str>) -> Option<(&Question, &Request)> {
        let at = |line| (receipt.map(str::to_owned), line);
        self.unanswered.range(at(0)..=at(Line::MAX)).next()
    }

    fn take_request(&mut self, receipt: Option<&str>) -> Option<Request> {
        let question = self.oldest(receipt)?.0.clone();
        self.unanswered.remove(&question)
    }

    fn sole_request(&self) -> Option<&Request> {
        self.unanswered.values().next().filter(|_| self.unanswered.len() == 1)
    }
}

fn describe(line: Line, lead: &str, frame: &Frame) -> Proof {
    const HEADERS_SHOWN_CHARS: usize = 300;
    let headers: String = frame.headers.join(" | ").chars().take(HEADERS_SHOWN_CHARS).collect();
    Proof { line, text: format!("{lead} {} [{headers}]", frame.command) }
}
