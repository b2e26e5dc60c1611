//! Where an answer says to go next: its `Location`, or the next page in its `Link` header.

use ureq::http::HeaderMap;

use crate::connectors::net::WebUrl;

/// The target of the link whose relation is `next` (RFC 8288).
pub fn next_page(headers: &HeaderMap) -> Option<&str> {
    headers.get_all("link").iter().filter_map(|value| value.to_str().ok()).find_map(|mut rest| {
        loop {
            let (target, after) = rest.split_once('<')?.1.split_once('>')?;
            let parameters = outside_quotes(after, ',').next()?;
            let relations = outside_quotes(parameters, ';').find_map(|parameter| {
                let (name, value) = parameter.split_once('=')?;
                name.trim().eq_ignore_ascii_case("rel").then(|| value.trim().trim_matches('"'))
            });
            if relations.is_some_and(|all| all.split_whitespace().any(|one| one.eq_ignore_ascii_case("next"))) {
                return Some(target.trim());
            }
            rest = &after[parameters.len()..];
        }
    })
}

fn outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    text.split(move |c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
        c == separator && !is_quoted
    })
}

/// The URL that a reference in the answer from `base` stands for (RFC 3986, section 5.2). An error says why it must
/// not be followed, without repeating it, as it may hold a secret.
pub fn follow(base: &WebUrl, reference: &str) -> Result<WebUrl, &'static str> {
    let reference = reference.split('#').next().unwrap_or_default().replace(' ', "%20");
    let (path, query) = reference.split_at(reference.find('?').unwrap_or(reference.len()));
    let scheme = base.uri.scheme_str().unwrap_or_default();
    let origin = format!("{scheme}://{}", base.uri.authority().map_or("", |authority| authority.as_str()));
    let folder = base.uri.path().rsplit_once('/').map_or("", |(folder, _)| folder);
    let whole = match path {
        _ if path.split('/').next().is_some_and(|first| first.contains(':')) => reference.clone(),
        _ if path.starts_with("//") => format!("{scheme}:{reference}"),
        _ if path.starts_with('/') => format!("{origin}{}{query}", without_dots(path)),
        "" if query.is_empty() => base.uri.to_string(),
        "" => format!("{origin}{}{query}", base.uri.path()),
        _ => format!("{origin}{}{query}", without_dots(&format!("{folder}/{path}"))),
    };
    match WebUrl::parse(&whole, &base.address.to_string(), "http") {
        Err(_) => Err("something that is not an HTTP URL"),
        Ok(url) if base.is_secure && !url.is_secure => Err("a URL without TLS"),
        Ok(url) if url.address.is_loopback() && !base.address.is_loopback() => Err("this machine's loopback"),
        Ok(url) => Ok(url),
    }
}

fn without_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => _ = kept.pop(),
            _ => kept.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

/// Whether `url` is on the server that the login is for, be it after a step up from HTTP to HTTPS.
pub fn is_same_server(home: &WebUrl, url: &WebUrl) -> bool {
    let is_same_port = home.address.port == url.address.port && (url.is_secure || !home.is_secure);
    let is_step_up = (home.address.port, url.address.port) == (80, 443) && url.is_secure;
    home.address.host.eq_ignore_ascii_case(&url.address.host) && (is_same_port || is_step_up)
}

#[test]
fn references_are_resolved_as_the_standard_says() {
    let base = WebUrl::parse("https://a.example/b/c/d?q", "", "http").unwrap();
    for (reference, expected, is_home) in [
        ("g", "https://a.example/b/c/g", true),
        ("?page[n]=2#top", "https://a.example/b/c/d?page[n]=2", true),
        ("../../../g?y/../x", "https://a.example/g?y/../x", true),
        ("..", "https://a.example/b/", true),
        ("/./g?at=12:00", "https://a.example/g?at=12:00", true),
        ("//b.example/g", "https://b.example/g", false),
        ("https://A.example:443/g", "https://A.example:443/g", true),
        ("https://a.example:444/g", "https://a.example:444/g", false),
    ] {
        let url = follow(&base, reference).unwrap();
        assert_eq!((url.uri.to_string().as_str(), is_same_server(&base, &url)), (expected, is_home));
    }
    for refused in ["http://a.example/", "file:///etc/hosts", "https://127.0.0.1/"] {
        assert!(follow(&base, refused).is_err(), "{refused}");
    }
}

#[test]
fn the_next_page_is_found_among_other_links() {
    for (header, expected) in [
        (r#"</1>; rel="prev", </3?a=1,2>; rel="next", </9>; rel=last"#, Some("/3?a=1,2")),
        (r#"</1>; title="a, <b>; rel=next"; rel=prev,</3>;REL="last next""#, Some("/3")),
        (r#"</1>; rel="next-archive""#, None),
    ] {
        assert_eq!(next_page(&HeaderMap::from_iter([(ureq::http::header::LINK, header.parse().unwrap())])), expected);
    }
}
