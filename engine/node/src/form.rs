//! What a kind tells the studio about its place in the palette and about its form. All of it is optional.
//!
//! A setting's schema may have these keys beside its `description`:
//!
//! | key | says | by default |
//! | --- | --- | --- |
//! | `title` | its label | its name, with spaces and a capital |
//! | `examples` | values to offer in a list | none |
//! | `x-group` | the closed group that it is in | none, but a long form puts its last settings in "More settings" |
//! | `x-when` | that it applies only where another setting has one of some values, as in `{"type": ["session"]}`. `true` stands for any value, and the name `live` for a node that waits for events. | what its help says, if that begins like "For `ewma`:" |
//! | `x-role` | its part in a builder: `trigger`, `before`, `absent`, `definitions` or `parameters` | none |

use schemars::{Schema, transform::Transform};

use super::{Build, Category};

/// What a kind is for, which is the heading that it has in the palette.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Purpose {
    /// It brings events in.
    Read,
    /// It picks out some events.
    Select,
    /// It changes what events hold.
    Transform,
    /// It brings events together with other events, or with a table.
    Combine,
    /// It sums up many events.
    Summarise,
    /// It detects a situation.
    Detect,
    /// It learns from events.
    Learn,
    /// It shows events in the studio.
    Show,
    /// It sends events out.
    Write,
}

impl Purpose {
    /// That of a kind which names none.
    pub const fn usual(category: Category) -> Purpose {
        match category {
            Category::Source => Purpose::Read,
            Category::Operator => Purpose::Transform,
            Category::Rule => Purpose::Detect,
            Category::Sink => Purpose::Write,
        }
    }

    /// The heading in the palette.
    pub fn title(self) -> &'static str {
        match self {
            Purpose::Read => "Read",
            Purpose::Select => "Select",
            Purpose::Transform => "Transform",
            Purpose::Combine => "Combine",
            Purpose::Summarise => "Summarise",
            Purpose::Detect => "Detect",
            Purpose::Learn => "Learn and predict",
            Purpose::Show => "Show",
            Purpose::Write => "Write and send",
        }
    }
}

/// Puts each of a struct's settings in a group, unless it names its own: `#[schemars(transform = Group("Security"))]`.
#[derive(Clone, Copy)]
pub struct Group(pub &'static str);

impl Transform for Group {
    fn transform(&mut self, schema: &mut Schema) {
        let settings = schema.get_mut("properties").and_then(|settings| settings.as_object_mut());
        for setting in settings.into_iter().flatten().filter_map(|(_, setting)| setting.as_object_mut()) {
            setting.entry("x-group").or_insert(self.0.into());
        }
    }
}

impl Build<'_> {
    /// Says what was detected or worked out for a setting, so that its form can show that while it is left out.
    pub fn imply(&mut self, setting: &str, value: impl ToString) {
        self.declared.implied.push((setting.to_owned(), value.to_string()));
    }
}
