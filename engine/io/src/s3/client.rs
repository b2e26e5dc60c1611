//! Lists, reads and writes a bucket's objects.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Mutex,
};

use ureq::{
    Agent, Body,
    http::{HeaderMap, Request, Response},
};
use weir_core::{clock::wall_clock, pool::lock};
use weir_formats::XmlElement;
use weir_node::{Backoff, Location};

use super::{
    Place,
    account::Account,
    signing::{self, escaped},
};
use crate::connectors::{
    http::client::{Client, is_passing},
    net::{PATIENCE, Trust, WebUrl},
};

const ATTEMPTS: usize = 4;
/// A larger file goes up in parts of at least this size.
const PART_BYTES: u64 = 16 << 20;
const MOST_PARTS: u64 = 10_000;

pub struct Object {
    pub key: String,
    /// It changes whenever the object does.
    pub tag: String,
    pub size: u64,
}

pub struct Bucket<'a> {
    place: &'a Place,
    account: Mutex<Account>,
    client: Client,
    agent: Agent,
}

enum Trouble {
    Passing(String),
    Lasting(String),
}

fn child<'e>(element: &'e XmlElement, name: &str) -> &'e str {
    element.children.iter().find(|child| child.name == name).map_or("", |child| &child.text)
}

fn root(response: &mut Response<Body>) -> io::Result<XmlElement> {
    let text = response.body_mut().read_to_string().map_err(ureq::Error::into_io)?;
    Ok(XmlElement::parse(&text).0.children.pop().unwrap_or_default())
}

/// The root of an answer that must be of this kind. S3 may report an error after it has said that all is well.
fn expected(name: &str, response: &mut Response<Body>) -> io::Result<XmlElement> {
    let root = root(response)?;
    let why = || io::Error::other(format!("its answer is not S3's {name} {}", child(&root, "Message")));
    if root.name == name && !root.is_open { Ok(root) } else { Err(why()) }
}

impl<'a> Bucket<'a> {
    pub fn of(place: &'a Place) -> Result<Bucket<'a>, String> {
        let account = Account::of(place)?;
        let address = account.bucket_url(&place.bucket)?;
        let url = WebUrl::parse(&address, &place.secrets.hide(&address), "http")?;
        let usual = account.authorities.clone().map(|path| Location {
            path,
            shown: "AWS_CA_BUNDLE".to_owned(),
            is_secret: true,
        });
        let trust = Some(Trust { authorities: place.authorities.clone().or(usual), identity: None });
        let client = Client { url, trust, headers: HeaderMap::new() };
        Ok(Bucket { place, account: Mutex::new(account), agent: client.agent()?, client })
    }

    pub fn url(&self) -> String {
        self.client.url.uri.to_string()
    }

    /// Makes a request and takes its answer, a few times if the trouble may pass. `query` must be sorted.
    fn call<T>(
        &self,
        (method, key, query): (&str, &str, &[(&str, &str)]),
        body: &[u8],
        mut take: impl FnMut(&mut Response<Body>) -> io::Result<T>,
    ) -> Result<T, String> {
        let key = key.split('/').map(escaped).collect::<Vec<_>>().join("/");
        let query =
            query.iter().map(|(name, value)| format!("{name}={}", escaped(value))).collect::<Vec<_>>().join("&");
        let target = format!("/{key}{}{query}", if query.is_empty() { "" } else { "?" });
        let mut backoff = Backoff::default();
        let mut attempts = 1..ATTEMPTS;
        loop {
            let taken = self
                .attempt(method, &target, body)
                .and_then(|mut response| take(&mut response).map_err(|error| Trouble::Passing(error.to_string())));
            match taken {
                Ok(taken) => return Ok(taken),
                Err(Trouble::Passing(_)) if attempts.next().is_some() => std::thread::sleep(backoff.next_wait()),
                Err(Trouble::Passing(why) | Trouble::Lasting(why)) => return Err(why),
            }
        }
    }

    fn attempt(&self, method: &str, target: &str, body: &[u8]) -> Result<Response<Body>, Trouble> {
        let account = lock(&self.account);
        let url = account.bucket_url(&self.place.bucket).map_err(Trouble::Lasting)? + target;
        let uri = url.parse().map_err(|_| Trouble::Lasting("the endpoint is not a URL".to_owned()))?;
        let now = jiff::Timestamp::from_microsecond(wall_clock()).unwrap_or_default();
        let proof =
            account.key.iter().flat_map(|key| signing::headers(key, &account.region, (method, &uri, body), now));
        let request = proof
            .fold(Request::builder().method(method).uri(&uri), |request, (name, value)| request.header(name, value));
        let is_anonymous = account.key.is_none();
        drop(account);
        let sent = match method {
            "GET" | "HEAD" | "DELETE" => request.body(()).map_err(Into::into).and_then(|request| self.run(request)),
            _ => request.body(body).map_err(Into::into).and_then(|request| self.run(request)),
        };
        let mut response = sent.map_err(|error| Trouble::Passing(self.client.unreachable(error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let error = root(&mut response).unwrap_or_default();
        let said = [child(&error, "Code"), child(&error, "Message")].join(" ");
        let advice = if is_anonymous && status.as_u16() == 403 {
            "; no key was found in the settings, the environment or ~/.aws"
        } else {
            ""
        };
        let story = format!("the store answers {status} {}", said.trim()).trim().to_owned() + advice;
        let region = response.headers().get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
        let region = region.unwrap_or(child(&error, "Region"));
        let is_elsewhere =
            !region.is_empty() && std::mem::replace(&mut lock(&self.account).region, region.to_owned()) != region;
        Err(if is_passing(status) || is_elsewhere { Trouble::Passing(story) } else { Trouble::Lasting(story) })
    }

    /// An object may take any time, as long as its bytes keep moving.
    fn run(&self, request: Request<impl ureq::AsSendBody>) -> Result<Response<Body>, ureq::Error> {
        let patience = Some(PATIENCE);
        let request = self
            .agent
            .configure_request(request)
            .timeout_global(None)
            .timeout_resolve(patience)
            .timeout_connect(patience);
        self.agent.run(request.timeout_per_read(patience).timeout_per_write(patience).build())
    }

    pub fn object(&self, key: &str) -> Result<Object, String> {
        self.call(("HEAD", key, &[]), &[], |response| {
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
            Ok(Object {
                key: key.to_owned(),
                tag: header("etag").to_owned(),
                size: header("content-length").parse().unwrap_or(0),
            })
        })
    }

    /// Gives `take` each object whose key begins so, in the order of the keys.
    pub fn list(&self, prefix: &str, mut take: impl FnMut(Object) -> Result<(), String>) -> Result<(), String> {
        let mut token = String::new();
        loop {
            let query = [("continuation-token", &*token), ("list-type", "2"), ("prefix", prefix)];
            let query = &query[usize::from(token.is_empty())..];
            let page = self.call(("GET", "", query), &[], |response| expected("ListBucketResult", response))?;
            for entry in page.children.iter().filter(|entry| entry.name == "Contents") {
                let [key, tag] = ["Key", "ETag"].map(|name| child(entry, name).to_owned());
                take(Object { key, tag, size: child(entry, "Size").parse().unwrap_or(0) })?;
            }
            token = child(&page, "NextContinuationToken").to_owned();
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    /// `take` is called again if the connection breaks.
    pub fn download<T>(&self, key: &str, mut take: impl FnMut(&mut dyn Read) -> io::Result<T>) -> Result<T, String> {
        self.call(("GET", key, &[]), &[], |response| take(&mut response.body_mut().as_reader()))
    }

    /// The object appears whole or not at all.
    fn upload(&self, key: &str, path: &Path) -> Result<(), String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        let size = file.metadata().map_err(|error| error.to_string())?.len();
        let part_bytes = PART_BYTES.max(size.div_ceil(MOST_PARTS));
        let next_part = || {
            let mut part = Vec::new();
            (&file).take(part_bytes).read_to_end(&mut part).map(|_| part).map_err(|error| error.to_string())
        };
        if size <= part_bytes {
            return self.call(("PUT", key, &[]), &next_part()?, |_| Ok(()));
        }
        let begun = self.call(("POST", key, &[("uploads", "")]), &[], |response| {
            expected("InitiateMultipartUploadResult", response)
        })?;
        let id = ("uploadId", child(&begun, "UploadId"));
        let put = |number: u64| {
            self.call(("PUT", key, &[("partNumber", &number.to_string()), id]), &next_part()?, |response| {
                let tag = response.headers().get("etag").and_then(|value| value.to_str().ok()).unwrap_or_default();
                Ok(format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>"))
            })
        };
        let completed = (1..=size.div_ceil(part_bytes)).map(put).collect::<Result<String, _>>().and_then(|parts| {
            let list = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>");
            self.call(("POST", key, &[id]), list.as_bytes(), |response| {
                expected("CompleteMultipartUploadResult", response)
            })
        });
        // Parts that are left behind would be paid for.
        completed.map(drop).inspect_err(|_| _ = self.call(("DELETE", key, &[id]), &[], |_| Ok(())))
    }
}

impl Place {
    pub(super) fn with_bucket<T>(
        &self,
        verb: &str,
        job: impl FnOnce(&Bucket<'_>) -> Result<T, String>,
    ) -> Result<T, String> {
        let done = Bucket::of(self).and_then(|bucket| job(&bucket));
        done.map_err(|why| format!("cannot {verb} {}: {}", self.shown, self.secrets.hide(&why)))
    }

    /// The bytes of the one object that it names.
    pub fn read(&self) -> Result<Vec<u8>, String> {
        self.with_bucket("read", |bucket| {
            bucket.download(&self.key, |body| {
                let mut bytes = Vec::new();
                body.read_to_end(&mut bytes).map(|_| bytes)
            })
        })
    }

    pub fn upload(&self, key: &str, file: &Path) -> Result<(), String> {
        self.with_bucket("write", |bucket| bucket.upload(key, file))
    }
}
