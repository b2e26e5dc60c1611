//! Amazon's Signature Version 4.

use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use ureq::http::Uri;
use weir_core::event::bytes::hex_digits;

use super::account::Key;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn digest(bytes: &[u8]) -> String {
    hex_digits(&Sha256::digest(bytes)).collect()
}

fn keyed_digest(key: &[u8], text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

/// The headers that prove a request. The query of `uri` must be sorted and escaped.
pub fn headers(
    key: &Key,
    region: &str,
    (method, uri, body): (&str, &Uri, &[u8]),
    now: jiff::Timestamp,
) -> Vec<(&'static str, String)> {
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let scope = format!("{}/{region}/s3/aws4_request", &time[..8]);
    let content = digest(body);
    let host = uri.authority().map(ToString::to_string).unwrap_or_default();
    let mut headers = vec![("host", host), ("x-amz-content-sha256", content.clone()), ("x-amz-date", time.clone())];
    headers.extend(key.session_token.clone().map(|token| ("x-amz-security-token", token)));
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let lines: String = headers.iter().flat_map(|(name, value)| [name, ":", value, "\n"]).collect();
    let request = [method, uri.path(), uri.query().unwrap_or_default(), &lines, &names, &content].join("\n");
    let secret =
        scope.split('/').fold(format!("AWS4{}", key.secret).into_bytes(), |secret, part| keyed_digest(&secret, part));
    let signed = ["AWS4-HMAC-SHA256", &time, &scope, &digest(request.as_bytes())].join("\n");
    let signature: String = hex_digits(&keyed_digest(&secret, &signed)).collect();
    let proof = format!("AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={signature}", key.id);
    headers.push(("authorization", proof));
    headers
}
