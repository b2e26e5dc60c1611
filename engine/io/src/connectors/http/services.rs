//! The sinks for Slack, Teams and PagerDuty, which are the `http` sink with each service's own payload.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;
use weir_core::event::{Value, json as json_text};
use weir_node::{
    Behaviour, Build, Category, Kind, Takes,
    setting::{ConnectionText, SecretText, TemplateText},
};

use super::{
    Access, Headers,
    sink::{Payload, Poster, endpoint},
};
use crate::{
    connectors::{
        Setup, Tls,
        net::Cleartext,
        sending::{Parcel, Sending},
    },
    message::Escape,
};

const PAGERDUTY_URL: &str = "https://events.pagerduty.com/v2/enqueue";
const ACTIONS: [&str; 3] = ["trigger", "acknowledge", "resolve"];
const SEVERITIES: [&str; 4] = ["critical", "error", "warning", "info"];
/// Slack cuts a longer text.
const SLACK_LETTERS: usize = 40_000;
/// Teams refuses a message of more than 28 kB, and JSON takes up to six bytes for a letter.
const TEAMS_LETTERS: usize = 4000;
const SUMMARY_LETTERS: usize = 1024;
const KEY_LETTERS: usize = 255;
/// PagerDuty refuses an event of more than 512 kB.
const DETAILS_BYTES: usize = 400_000;

/// The settings that all three have.
#[derive(Deserialize, JsonSchema)]
struct Delivery {
    #[serde(flatten)]
    sending: Sending,
    #[serde(flatten)]
    cleartext: Cleartext,
    #[serde(flatten)]
    tls: Tls,
}

impl Delivery {
    fn sink(self, mut setup: Setup<'_, '_>, url: &str, service: Option<Service>) -> Option<Behaviour> {
        let access = Access::without_login(self.cleartext);
        let target = endpoint(&mut setup, url, &Headers::new(), &access, &self.tls).zip(service);
        let target = target.and_then(|((client, names, templates), service)| {
            // The URL or the payload is all that keeps strangers out.
            access.check_secret(&mut setup, &client.url)?;
            Some((Poster { client, names, method: Method::POST, payload: Payload::Service(service) }, templates))
        });
        self.sending.or_batches_of(1).sink(setup, target)
    }
}

/// Posts a message to a Slack channel for each event.
#[derive(Deserialize, JsonSchema)]
pub struct SlackSink {
    /// The URL of an incoming webhook. It is a secret, so write `${env.NAME}`.
    #[schemars(title = "Webhook URL")]
    url: ConnectionText,
    /// The message, in Slack's markup. `{expression}` stands for a value of the event, which cannot mention anyone.
    text: TemplateText,
    #[serde(flatten)]
    delivery: Delivery,
}

impl Kind for SlackSink {
    const NAME: &'static str = "slack";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "slack-logo";
    const SEARCH_WORDS: &'static str = "chat notify alert message mattermost";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str =
        "tell: {kind: slack, from: events, url: '${env.SLACK_WEBHOOK}', text: '*{user}* paid {amount}'}";

    fn summary(&self) -> String {
        "Post to Slack".to_owned()
    }

    fn build(mut self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let service =
            self.delivery.sending.add_text(&mut setup, "text", &self.text, Escape::Slack).map(|_| Service::Slack);
        self.delivery.sink(setup, &self.url, service)
    }
}

/// Posts a card to a Microsoft Teams channel for each event.
#[derive(Deserialize, JsonSchema)]
pub struct TeamsSink {
    /// The URL of a workflow that posts a card when a webhook request is received. It is a secret, so write `${env.NAME}`.
    #[schemars(title = "Webhook URL")]
    url: ConnectionText,
    /// The card's heading. `{expression}` stands for a value of the event.
    title: Option<TemplateText>,
    /// The card's text, which is shown without any markup. `{expression}` stands for a value of the event.
    text: TemplateText,
    #[serde(flatten)]
    delivery: Delivery,
}

impl Kind for TeamsSink {
    const NAME: &'static str = "teams";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "microsoft-teams-logo";
    const SEARCH_WORDS: &'static str = "microsoft chat notify alert message";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str =
        "tell: {kind: teams, from: events, url: '${env.TEAMS_WEBHOOK}', title: Payment, text: '{user} paid {amount}'}";

    fn summary(&self) -> String {
        "Post to Teams".to_owned()
    }

    fn build(mut self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let texts = [("title", self.title.as_deref().unwrap_or_default()), ("text", &self.text)];
        let added =
            texts.map(|(at, text)| self.delivery.sending.add_text(&mut setup, at, text, Escape::None).is_some());
        self.delivery.sink(setup, &self.url, (added == [true; 2]).then_some(Service::Teams))
    }
}

/// Triggers, acknowledges or resolves an alert in PagerDuty for each event.
///
/// `{expression}` in a setting stands for a value of the event. The event's fields go along as the alert's details.
#[derive(Deserialize, JsonSchema)]
pub struct PagerDutySink {
    /// The key of a service's Events API v2 integration, as `${env.NAME}`.
    routing_key: SecretText,
    /// What has happened, in one line.
    summary: TemplateText,
    /// `critical`, `error`, `warning` or `info`.
    #[schemars(extend("default" = "error", "examples" = SEVERITIES))]
    severity: Option<TemplateText>,
    /// The machine or the service that is affected.
    #[schemars(extend("default" = "weir"))]
    source: Option<TemplateText>,
    /// Events with the same key are one alert. By default each event is an alert of its own.
    #[schemars(title = "Alert key")]
    dedup_key: Option<TemplateText>,
    /// `trigger`, `acknowledge` or `resolve`. The last two need `dedup_key`.
    #[schemars(extend("default" = "trigger", "examples" = ACTIONS))]
    action: Option<TemplateText>,
    /// Where to post. An account in the EU needs `https://events.eu.pagerduty.com/v2/enqueue`.
    #[schemars(extend("default" = PAGERDUTY_URL))]
    url: Option<ConnectionText>,
    #[serde(flatten)]
    delivery: Delivery,
}

impl Kind for PagerDutySink {
    const NAME: &'static str = "pagerduty";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "siren";
    const SEARCH_WORDS: &'static str = "page on-call incident notify alert";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "\
page:
  kind: pagerduty
  from: events
  routing_key: ${env.PAGERDUTY_KEY}
  summary: 'Payments of {user} fail'
  dedup_key: '{user}'
  action: \"{if(ok, 'resolve', 'trigger')}\"
";

    fn summary(&self) -> String {
        "Page with PagerDuty".to_owned()
    }

    fn build(mut self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let routing_key = setup.secret("routing_key", &Some(self.routing_key)).flatten();
        let action = self.action.as_deref().unwrap_or(ACTIONS[0]);
        if action != ACTIONS[0] && self.dedup_key.is_none() {
            setup.cx.error("action", "only an alert with a `dedup_key` can be acknowledged or resolved");
        }
        let texts: [(&str, &str, &[&str]); 6] = [
            ("action", action, &ACTIONS),
            ("dedup_key", self.dedup_key.as_deref().unwrap_or_default(), &[]),
            ("summary", &self.summary, &[]),
            ("severity", self.severity.as_deref().unwrap_or("error"), &SEVERITIES),
            ("source", self.source.as_deref().unwrap_or("weir"), &[]),
            ("summary", "{'' || event_time()}", &[]),
        ];
        let added = texts.map(|(at, text, choices)| {
            let message = self.delivery.sending.add_text(&mut setup, at, text, Escape::Line)?;
            let wrong =
                message.as_constant().filter(|_| !choices.is_empty()).and_then(|word| choice(at, word, choices).err());
            wrong.map_or(Some(()), |why| setup.refuse(at, why))
        });
        let service =
            routing_key.filter(|_| !added.contains(&None)).map(|routing_key| Service::PagerDuty { routing_key });
        self.delivery.sink(setup, self.url.as_deref().unwrap_or(PAGERDUTY_URL), service)
    }
}

pub enum Service {
    Slack,
    Teams,
    PagerDuty { routing_key: String },
}

fn choice<'c>(setting: &str, word: &str, choices: &[&'c str]) -> Result<&'c str, String> {
    let found = choices.iter().find(|known| known.eq_ignore_ascii_case(word));
    found.copied().ok_or_else(|| format!("`{setting}` is `{word}`, and must be one of {}", choices.join(", ")))
}

/// The text, or its start and an ellipsis.
fn within(letters: usize, text: &str) -> String {
    match text.char_indices().nth(letters - 1).filter(|_| text.chars().count() > letters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl Service {
    /// The JSON for one event, or why the service would refuse it. `id` is the same whenever the event is sent.
    pub fn payload(&self, parcel: &Parcel<'_>, id: &str) -> Result<String, String> {
        match (self, &parcel.texts[..]) {
            // An address in an event is not for Slack to visit.
            (Service::Slack, [text]) => {
                Ok(json!({"text": within(SLACK_LETTERS, text), "unfurl_links": false, "unfurl_media": false})
                    .to_string())
            }
            (Service::Teams, [title, text]) => Ok(card(title, text)),
            (Service::PagerDuty { routing_key }, [action, key, alert @ ..]) => {
                let action = choice("action", action, &ACTIONS)?;
                let key = match *key {
                    "" if action != ACTIONS[0] => return Err("`dedup_key` is empty".to_owned()),
                    "" => id.to_owned(),
                    // Two long keys that begin alike must stay two alerts.
                    long if long.len() > KEY_LETTERS => {
                        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(long.as_bytes()))
                    }
                    key => key.to_owned(),
                };
                let head = [("routing_key", routing_key.as_str()), ("event_action", action), ("dedup_key", &key)];
                let alert = (action == ACTIONS[0]).then(|| alert_of(alert, &parcel.json)).transpose()?;
                let head = head.into_iter().map(|(name, text)| (name, text.into()));
                Ok(json_text::object_of(head.chain(alert.map(|alert| ("payload", alert)))).to_string())
            }
            _ => unreachable!("each service is given the texts that its kind adds"),
        }
    }
}

/// An Adaptive Card. A text block would read an event's text as Markdown, and a text run does not.
fn card(title: &str, text: &str) -> String {
    let block = |run| json!({"type": "RichTextBlock", "inlines": [run]});
    let heading = json!({"type": "TextRun", "text": within(KEY_LETTERS, title), "weight": "Bolder", "size": "Medium"});
    let heading = (!title.is_empty()).then_some(heading);
    let body: Vec<_> = heading
        .into_iter()
        .chain([json!({"type": "TextRun", "text": within(TEAMS_LETTERS, text)})])
        .map(block)
        .collect();
    let schema = "http://adaptivecards.io/schemas/adaptive-card.json";
    let content = json!({"$schema": schema, "type": "AdaptiveCard", "version": "1.2", "body": body});
    let attachment =
        json!({"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": content});
    json!({"type": "message", "attachments": [attachment]}).to_string()
}

fn alert_of(texts: &[&str], event: &str) -> Result<Value<'static>, String> {
    let [summary, severity, source, time] = texts else { unreachable!("the kind adds these texts") };
    // An alert without words is better than none.
    let or = |text: &str, other: &str| if text.trim().is_empty() { other.to_owned() } else { text.to_owned() };
    let members = [
        ("summary", within(SUMMARY_LETTERS, &or(summary, event)).into()),
        ("severity", choice("severity", severity, &SEVERITIES)?.into()),
        ("source", within(KEY_LETTERS, &or(source, "weir")).into()),
    ];
    // Events without a time of their own are numbered from the start of 1970.
    let time = (!time.starts_with("1970-")).then(|| ("timestamp", (*time).into()));
    let details = (event.len() <= DETAILS_BYTES).then(|| ("custom_details", Value::Json(event.into())));
    Ok(json_text::object_of(members.into_iter().chain(time).chain(details)))
}
