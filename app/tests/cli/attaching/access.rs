use std::{
    io::{BufRead, BufReader, Read},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
    thread,
};

use super::*;

#[test]
fn nothing_is_read_without_a_token_and_nothing_changed_with_one_that_only_reads() {
    let folder = Folder::with(&[("p.yaml", &sums("10s", 15)), ("lower.yaml", &sums("10s", 10))]);
    let server = folder.serve("--control 0");
    let url = server.word_after("Control at ");
    // Clients that say nothing, or ask and never read, hold up neither the run nor the others.
    let address = url.trim_start_matches("weir://");
    let mut stalled = [(); 2].map(|()| TcpStream::connect(address).unwrap());
    writeln!(stalled[0], r#"{{"weir_control":1,"token":"{READ_TOKEN}","user":""}}"#).unwrap();
    stalled[0].write_all("\"Catalog\"\n".repeat(5000).as_bytes()).unwrap();
    server.feed(0..25);

    let reads = [format!("status {url}"), format!("explain {url} --node alerts"), format!("diff {url} lower.yaml")];
    let changes = [
        format!("deploy lower.yaml --to {url} --shadow"),
        format!("deploy lower.yaml --to {url} --yes"),
        format!("rollback {url} --yes"),
    ];
    for command in reads.iter().chain(&changes) {
        for token in ["", "a-token-that-is-not-right"] {
            let (status, said) = folder.with_token(token, command);
            assert!(status == 1 && said.contains("token") && !said.contains("orders"), "{command}: {said}");
        }
    }
    reads.iter().for_each(|command| assert_eq!(folder.with_token(READ_TOKEN, command).0, 0, "{command}"));
    changes
        .iter()
        .for_each(|command| assert!(folder.with_token(READ_TOKEN, command).1.contains("can only read"), "{command}"));
    assert_eq!(folder.json("status state")["edition"], 1);
    changes.iter().for_each(|command| assert_eq!(folder.with_token(DEPLOY_TOKEN, command).0, 0, "{command}"));
    assert_eq!(folder.0.path().join("state/control").metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let mut client = TcpStream::connect(address).unwrap();
    writeln!(client, r#"{{"weir_control":1,"token":"{READ_TOKEN}","user":""}}"#).unwrap();
    writeln!(client, r#"{{"File":{{"name":"history/../../p.yaml","from":0}}}}"#).unwrap();
    assert!(BufReader::new(client).lines().nth(1).unwrap().unwrap().contains("no file of the history"));
}

#[test]
fn an_address_needs_a_token_and_off_this_machine_tls() {
    let folder = Folder::with(&[("p.yaml", &sums("10s", 15))]);
    assert!(folder.weir("run p.yaml --state state --control 0").2.contains("WEIR_CONTROL_TOKEN"));
    let open = folder
        .command("run p.yaml --state state --control 0.0.0.0:0")
        .env("WEIR_CONTROL_TOKEN", DEPLOY_TOKEN)
        .output()
        .unwrap();
    assert!(
        String::from_utf8(open.stderr).unwrap().contains("--control-certificate")
            && !folder.0.path().join("state").exists()
    );

    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem";
    assert!(
        Command::new("openssl").args(make.split(' ')).current_dir(folder.0.path()).output().unwrap().status.success()
    );
    let server = folder.serve("--control 0 --control-certificate cert.pem --control-key key.pem");
    server.feed(0..25);
    let explain = format!("explain {} --node alerts", server.word_after("Control at "));
    assert!(folder.with_token(READ_TOKEN, &explain).1.contains("TLS failed"));
    assert!(
        folder
            .command(&explain)
            .env("WEIR_TOKEN", READ_TOKEN)
            .env("WEIR_CA", "cert.pem")
            .output()
            .unwrap()
            .status
            .success()
    );
}

/// Listens on a port of its own, and hands each connection to `serve`.
fn listen(serve: impl Fn(TcpStream) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = Arc::new(serve);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    address
}

#[test]
fn no_secret_crosses_the_socket_or_enters_the_history_and_an_id_finds_what_was_sent() {
    const SPELT: &str = "spelt0out0secret0123";
    const FROM_ENVIRONMENT: &str = "secret0from0the0environment";
    let posts = Arc::new(Mutex::new(Vec::<(String, String, String)>::new()));
    let received = posts.clone();
    let hook = listen(move |stream| {
        let mut reader = BufReader::new(&stream);
        loop {
            let head: Vec<String> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let header = |name: &str| {
                head.iter().find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.trim().to_owned()))
            };
            let Some(length) = header("content-length:") else { return };
            let mut body = vec![0; length.parse().unwrap()];
            reader.read_exact(&mut body).unwrap();
            received.lock().unwrap().push((
                head[0].clone(),
                header("weir-id:").unwrap(),
                String::from_utf8(body).unwrap(),
            ));
            (&stream).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
    });
    let text = |limit, secret: &str| {
        let sinks = format!(
            "  hook: {{kind: http, from: big, url: 'http://{hook}/a?token={secret}'}}\n  other: {{kind: http, from: big, url: '${{env.OTHER}}'}}\n"
        );
        sums("10s", limit) + &sinks
    };
    let folder = Folder::with(&[
        ("p.yaml", &text(15, SPELT)),
        ("lower.yaml", &text(10, SPELT)),
        ("other.yaml", &text(10, "another0secret0123")),
    ]);
    let start = || {
        let mut command = folder.command("run p.yaml --state state --control 0");
        command.env("OTHER", format!("http://{hook}/b/{FROM_ENVIRONMENT}"));
        folder.spawn(command).answering()
    };
    let server = start();
    let control = server.word_after("Control at weir://");
    let crossed = Arc::new(Mutex::new(Vec::new()));
    let seen = crossed.clone();
    let relay = listen(move |client| {
        let run = TcpStream::connect(&control).unwrap();
        let pass = |mut from: &TcpStream, mut to: &TcpStream| {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                seen.lock().unwrap().extend_from_slice(&buffer[..count]);
                _ = to.write_all(&buffer[..count]);
            }
            _ = to.shutdown(std::net::Shutdown::Both);
        };
        thread::scope(|scope| _ = (scope.spawn(|| pass(&client, &run)), pass(&run, &client)));
    });
    server.feed(0..25);
    assert!(
        folder
            .with_token(DEPLOY_TOKEN, &format!("deploy other.yaml --to weir://{relay} --yes"))
            .1
            .contains("secrets are never sent")
    );
    for command in [
        "deploy lower.yaml --yes --to",
        "status",
        "explain --node hook",
        "rollback --yes",
        "rollback --yes --edition 2",
    ] {
        let (status, said) = folder.with_token(DEPLOY_TOKEN, &format!("{command} weir://{relay}"));
        assert_eq!(status, 0, "{command}: {said}");
    }
    server.stop();
    let server = start();
    server.feed(25..45);
    let posted = || posts.lock().unwrap().iter().map(|(.., body)| body.lines().count()).sum::<usize>();
    eventually(|| posted() == 2 * folder.read("alerts.jsonl").lines().count());
    server.stop();

    for (request, id, body) in posts.lock().unwrap().iter() {
        assert!(request.contains(SPELT) || request.contains(FROM_ENVIRONMENT), "{request}");
        assert_eq!(
            folder.json(&format!("explain state --id {id}"))["steps"][0]["event"].to_string(),
            body.lines().next().unwrap()
        );
    }
    let kept = files_in(&folder.0.path().join("state")).into_iter().map(|path| fs::read(path).unwrap());
    for bytes in kept.chain([crossed.lock().unwrap().clone()]) {
        let text = String::from_utf8_lossy(&bytes);
        assert!([SPELT, FROM_ENVIRONMENT, "another0secret"].iter().all(|secret| !text.contains(secret)), "{text}");
    }
}
