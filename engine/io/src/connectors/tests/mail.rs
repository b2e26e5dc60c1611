//! The `email` sink against aiosmtpd, which reads each mail with Python's own parser.

use std::process::Command;

use serde_json::json;

use super::{
    servers::{Certificate, Port, Process},
    *,
};

const EVENTS: &str = r#"{"ts":1000,"owner":"bob@example.com","what":"Öfen\r\nBcc: eve@example.com\n.\n..<b>"}
{"ts":2000,"owner":"a@example.com>, <eve@example.com","what":"second"}
{"ts":3000,"owner":"nobody@example.com","what":"third"}"#;

struct Server {
    _process: Process,
    certificate: Certificate,
    port: Port,
}

impl Server {
    /// `mode` is `plain`, `starttls` or `smtps`.
    fn start(mode: &str) -> Server {
        let certificate = Certificate::new();
        let port = Port::free();
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/smtp_server.py");
        let python = ["/usr/bin/python3"].into_iter().find(|path| std::path::Path::new(path).exists());
        let mut command = Command::new(python.unwrap_or("python3"));
        command.args([program, &port.0.to_string(), mode, SECRET_VALUE]).current_dir(certificate.folder());
        Server { _process: Process::listening(&mut command, &port), certificate, port }
    }

    fn case(&self, scheme: &str, settings: &str) -> Case {
        let node = format!(
            "out: {{kind: email, from: events, server: '{scheme}127.0.0.1:{}', sender: 'Wéir <weir@example.com>', \
             to: [ops@example.com, '{{owner}}'], subject: 'Hot: {{what}}', rejects: rejects.jsonl, {settings}}}",
            self.port.0
        );
        Case::new(&node).events("events", EVENTS)
    }

    fn mails(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.certificate.folder().join("mails.jsonl")).unwrap_or_default();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }
}

#[test]
fn an_event_changes_no_header_and_adds_no_recipient() {
    for (mode, scheme) in [("starttls", ""), ("smtps", "smtps://")] {
        let server = Server::start(mode);
        let case = server.case(
            scheme,
            &format!("user: ann, password: {SECRET}, body: '{{what}}', {}", server.certificate.to_trust()),
        );
        case.run().unwrap();
        let expected = json!({
            "recipients": ["ops@example.com", "bob@example.com"],
            "from": "Wéir <weir@example.com>",
            "subject": r"Hot: Öfen\r\nBcc: eve@example.com\n.\n..<b>",
            "type": "text/plain",
            "body": "Öfen\nBcc: eve@example.com\n.\n..<b>\n",
        });
        let mails = server.mails();
        assert_eq!(mails[0], expected);
        assert_eq!((mails.len(), &mails[1]["recipients"]), (2, &json!(["ops@example.com"])));
        assert!(
            std::fs::read_to_string(case.folder().join("rejects.jsonl")).unwrap().contains("is not one e-mail address")
        );
    }
}

#[test]
fn a_body_is_html_or_lists_the_fields() {
    let server = Server::start("plain");
    server.case("", "body: '<p>{right(what, 3)}</p>'").run().unwrap();
    server.case("", "").run().unwrap();
    let mails = server.mails();
    assert_eq!([&mails[0]["type"], &mails[0]["body"]], ["text/html", "<p>&lt;b&gt;</p>\n"]);
    assert_eq!(mails[3]["body"], "ts: 3000\nowner: nobody@example.com\nwhat: third\n");
}

#[test]
fn nothing_is_sent_without_the_tls_or_the_login_that_is_needed() {
    let plain = Server::start("plain");
    let failure = |case: Case| case.run().unwrap_err().to_string();
    assert!(failure(plain.case("", "tls: true")).contains("does not offer TLS"));
    let secure = Server::start("starttls");
    let wrong = format!("user: bob, password: {SECRET}, {}", secure.certificate.to_trust());
    assert!(failure(secure.case("", &wrong)).contains("refuses the user or the password"));
    assert!(plain.mails().is_empty() && secure.mails().is_empty());
}
