//! Checks the settings that connectors have in common, and remembers which values are secret.

use std::time::Duration;

use weir_core::expr::placeholders;
use weir_node::{
    At, Build, Filled, Location,
    setting::{self, FilePath, SecretText},
};

use super::{secrets::Secrets, secrets_in_path};

/// Longer than anyone waits, and safe to add to an instant.
const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 86_400);

pub struct Setup<'a, 'b> {
    pub cx: &'a mut Build<'b>,
    pub(crate) secrets: Secrets,
}

impl<'a, 'b> Setup<'a, 'b> {
    pub fn new(cx: &'a mut Build<'b>) -> Self {
        Setup { cx, secrets: Secrets::default() }
    }

    /// Reports an error, and gives `None`.
    pub fn refuse<T>(&mut self, at: impl Into<At>, message: impl Into<String>) -> Option<T> {
        self.cx.error(at, message);
        None
    }

    /// Refuses the settings that are given, since they go with another.
    pub fn only_for<const N: usize>(&mut self, other: &str, settings: [(&str, bool); N]) {
        for (name, _) in settings.into_iter().filter(|(_, is_given)| *is_given) {
            self.cx.error(name, format!("`{name}` applies only with `{other}`"));
        }
    }

    pub fn text(&mut self, at: impl Into<At>, text: &str) -> Option<Filled> {
        let filled = self.cx.fill(at, text)?;
        filled.secrets.iter().for_each(|(placeholder, value)| self.secrets.add(placeholder, value));
        Some(filled)
    }

    pub fn path(&mut self, at: &str, text: &FilePath) -> Option<Location> {
        self.text(at, text)?;
        self.cx.path(at, text)
    }

    /// The outer `None` is for a wrong setting, the inner for one that is left out.
    pub fn optional<S, T>(
        &mut self,
        setting: &Option<S>,
        check: impl FnOnce(&mut Self, &S) -> Option<T>,
    ) -> Option<Option<T>> {
        setting.as_ref().map_or(Some(None), |setting| check(self, setting).map(Some))
    }

    pub fn secret(&mut self, at: &str, text: &Option<SecretText>) -> Option<Option<String>> {
        self.optional(text, |setup, text| {
            if !is_from_environment(text) {
                return setup.refuse_written_secret(at, &format!("`{at}`"));
            }
            let filled = setup.text(at, text)?;
            match filled.real.is_empty() {
                true => setup.refuse(at, format!("{filled} is empty")),
                false => Some(filled.real),
            }
        })
    }

    pub fn refuse_written_secret<T>(&mut self, at: impl Into<At>, what: &str) -> Option<T> {
        self.cx
            .error(at, format!("{what} must come from the environment, so that it is never saved or shared"))
            .help("write ${env.NAME}, and set that variable before the run".to_owned());
        None
    }

    /// A URL or a list of `key=value`, in which a password may only be `${env.NAME}`.
    pub fn url(&mut self, at: &str, text: &str) -> Option<Filled> {
        let filled = self.text(at, text)?;
        let in_login = split_login(&filled.shown).1.split_once(':').map(|(_, password)| password);
        let in_keys = filled.shown.split(['?', '&', ' ']).filter_map(|part| part.strip_prefix("password="));
        if in_keys.chain(in_login).any(|password| !is_from_environment(password)) {
            return self.refuse_written_secret(at, "a password");
        }
        self.secrets.add_parts_of_url(&filled.shown);
        Some(Filled { shown: shown_url(&filled.shown), ..filled })
    }

    pub fn duration(&mut self, at: &str, duration: setting::Duration) -> Option<Duration> {
        self.cx.positive(at, duration).map(|micros| Duration::from_micros(micros as u64).min(LONGEST_WAIT))
    }
}

fn is_from_environment(text: &str) -> bool {
    placeholders(text).any(|(range, name)| range.len() == text.len() && name.starts_with("env."))
}

/// Whether a header or a property of this name holds a secret.
pub fn names_a_secret(name: &str) -> bool {
    let endings = ["authorization", "cookie", "password", "secret", "token", "api-key", "apikey", "key.pem"];
    endings.iter().any(|ending| name.to_lowercase().ends_with(ending))
}

/// What is before a URL's `user:password`, that, and what follows its `@`.
pub fn split_login(url: &str) -> (&str, &str, &str) {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));
    let authority = &rest[..rest.find(['/', '?']).unwrap_or(rest.len())];
    authority.rfind('@').map_or((scheme, "", rest), |at| (scheme, &rest[..at], &rest[at + 1..]))
}

/// A URL without the parts where people put secrets.
pub fn shown_url(url: &str) -> String {
    let (scheme, _, rest) = split_login(url);
    let words = rest.split('?').next().unwrap_or_default().split_whitespace();
    let shown = scheme.to_owned() + &words.filter(|word| !word.starts_with("password")).collect::<Vec<_>>().join(" ");
    secrets_in_path(&shown).first().map_or_else(|| shown.clone(), |secret| format!("{}…", &shown[..secret.start]))
}
