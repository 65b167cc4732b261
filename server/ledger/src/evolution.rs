//! How this version reads an event that a later one may have written.
//!
//! An event that changes what may be served has the topic `bust`, and counts only if all of it is known.
//! Any other is read without its unknown fields, or else skipped. An unknown topic could be of either kind.

use model::Topic;
use serde_json::Value;

use crate::event::Event;

#[derive(Debug, PartialEq)]
pub enum Reading {
    Understood(Event),
    /// It is unknown, and changes nothing about what may be served.
    Skipped(Topic),
}

/// The event may change what is served, in a way that this version does not know.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct NotUnderstood(String);

impl Reading {
    /// Takes the columns of a stored event.
    pub fn of(topic: &str, body: &str) -> Result<Self, NotUnderstood> {
        let topic: Topic = topic.parse().map_err(|_| NotUnderstood(format!("unknown topic `{topic}`")))?;
        if is_strict(topic) {
            return read_strictly(body).map(Self::Understood);
        }
        match serde_json::from_str::<Event>(body) {
            Ok(event) if is_strict(event.topic()) => require_whole(event, body).map(Self::Understood),
            Ok(event) => Ok(Self::Understood(event)),
            Err(_) => Ok(Self::Skipped(topic)),
        }
    }

    pub fn topic(&self) -> Topic {
        match self {
            Self::Understood(event) => event.topic(),
            Self::Skipped(topic) => *topic,
        }
    }

    pub fn event(self) -> Option<Event> {
        match self {
            Self::Understood(event) => Some(event),
            Self::Skipped(_) => None,
        }
    }
}

fn is_strict(topic: Topic) -> bool {
    match topic {
        Topic::Bust => true,
        Topic::Delivery
        | Topic::Post
        | Topic::Config
        | Topic::Replica
        | Topic::Outage
        | Topic::Access
        | Topic::Snapshot
        | Topic::Sitemap
        | Topic::Ledger => false,
    }
}

/// Refuses an unknown type, field or value, at any depth.
pub fn read_strictly(body: &str) -> Result<Event, NotUnderstood> {
    require_whole(serde_json::from_str(body)?, body)
}

/// Writes the event out again to see what was lost, so that no type within it can forget to be strict.
fn require_whole(event: Event, body: &str) -> Result<Event, NotUnderstood> {
    if serde_json::to_string(&event)? == body {
        return Ok(event);
    }
    match lost_field(&serde_json::from_str(body)?, &serde_json::to_value(&event)?) {
        Some(field) => Err(NotUnderstood(format!("unknown field `{field}`"))),
        None => Ok(event),
    }
}

fn lost_field<'a>(stored: &'a Value, kept: &Value) -> Option<&'a str> {
    match stored {
        Value::Object(fields) => fields.iter().find_map(|(name, stored)| match kept.get(name) {
            Some(kept) => lost_field(stored, kept),
            None => Some(name.as_str()),
        }),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(index, item)| lost_field(item, &kept[index]))
        }
        _ => None,
    }
}

impl From<serde_json::Error> for NotUnderstood {
    fn from(error: serde_json::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<NotUnderstood> for crate::Error {
    fn from(NotUnderstood(cause): NotUnderstood) -> Self {
        Self::Unreadable(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITHDRAWAL: &str = r#"{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"tags":["a"],"urls":["/a"]},"reason":"","post":"7","status":451}"#;
    const CLEARED: &str = r#"{"type":"upstream_cleared","bust":4,"target":"cdn","site":"blog","selection":{"whole_site":true},"mode":"stale"}"#;

    #[test]
    fn a_known_event_is_written_as_it_was_stored_and_read_in_any_layout() {
        for body in [WITHDRAWAL, CLEARED] {
            let event = read_strictly(body).unwrap();
            assert_eq!(serde_json::to_string(&event).unwrap(), body);
            assert_eq!(Reading::of("bust", &body.replace(',', ", ")), Ok(Reading::Understood(event)));
        }
    }

    #[test]
    fn anything_unknown_in_a_bust_is_refused_by_name() {
        for (body, known, later, named) in [
            (WITHDRAWAL, r#""type":"bust""#, r#""type":"embargo""#, "embargo"),
            (WITHDRAWAL, r#""post""#, r#""until":null,"post""#, "until"),
            (WITHDRAWAL, r#""urls""#, r#""hosts":["a.test"],"urls""#, "hosts"),
            (WITHDRAWAL, r#""purge""#, r#""shred""#, "shred"),
            (WITHDRAWAL, "451", "302", "404, 410 or 451"),
            (CLEARED, r#""target""#, r#""round":2,"target""#, "round"),
            (CLEARED, r#""whole_site""#, r#""text_only":true,"whole_site""#, "text_only"),
        ] {
            let refusal = Reading::of("bust", &body.replace(known, later)).unwrap_err().to_string();
            assert!(refusal.contains(named), "{refusal}");
        }
    }

    #[test]
    fn other_events_lose_their_unknown_fields_or_are_skipped() {
        let signed_in = Reading::of("access", r#"{"type":"signed_in","by_link":true,"passkey":"k"}"#);
        assert_eq!(signed_in, Ok(Reading::Understood(Event::SignedIn { by_link: true })));
        for body in [r#"{"type":"passkey_added"}"#, r#"{"type":"role_set","name":"a","role":"auditor"}"#] {
            assert_eq!(Reading::of("access", body), Ok(Reading::Skipped(Topic::Access)));
        }
    }

    #[test]
    fn an_unknown_or_wrong_topic_excuses_nothing() {
        assert_eq!(Reading::of("trace", "{}").unwrap_err().to_string(), "unknown topic `trace`");
        let misfiled = Reading::of("access", &WITHDRAWAL.replace("post", "until"));
        assert_eq!(misfiled.unwrap_err().to_string(), "unknown field `until`");
    }
}
