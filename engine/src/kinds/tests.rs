use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Kind, MAIN, Takes};

use super::CustomKinds;
use crate::{LoadOptions, Pipeline};

/// Defines a kind that has one setting and refuses to be built, with its own name as the reason.
macro_rules! refusing_kind {
    ($kind:ident, $name:literal, $category:ident, $takes:ident, $setting:ident) => {
        #[derive(Deserialize, JsonSchema)]
        struct $kind {
            $setting: Option<String>,
        }

        impl Kind for $kind {
            const NAME: &'static str = $name;
            const CATEGORY: Category = Category::$category;
            const TAKES: Takes = Takes::$takes;
            const PORTS: &'static [&'static str] = &[MAIN];

            fn summary(&self) -> String {
                self.$setting.clone().unwrap_or_default()
            }

            fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
                cx.error("kind", concat!(stringify!($kind), " was built"));
                None
            }
        }
    };
}

refusing_kind!(Reader, "queue", Source, Nothing, topic);
refusing_kind!(Writer, "queue", Sink, One, topic);
refusing_kind!(Rival, "queue", Operator, One, topic);
refusing_kind!(Namesake, "filter", Operator, One, topic);
refusing_kind!(Bypassing, "bypassing", Operator, One, bypass);
refusing_kind!(Confident, "confident", Rule, One, confidence);
refusing_kind!(Fed, "fed", Source, One, topic);

#[test]
fn a_registered_kind_is_known_only_with_its_options_and_also_in_sub_pipelines() {
    let folder = tempfile::tempdir().unwrap();
    let inner = "weir: 1\nnodes:\n  in: {kind: queue}\n  out: {kind: queue, from: in}\n  typo: {kind: queu}";
    std::fs::write(folder.path().join("inner.yaml"), inner).unwrap();
    let problems = |options: &LoadOptions| {
        let pipeline = Pipeline::parse("weir: 1\nnodes:\n  sub: {kind: pipeline, path: inner.yaml}", options);
        pipeline
            .problems()
            .iter()
            .map(|problem| format!("{} {:?}\n", problem.message, problem.help))
            .collect::<String>()
    };
    let plain = LoadOptions { path: Some(folder.path().join("outer.yaml")), ..LoadOptions::default() };
    let mut extended = plain.clone();
    extended.register::<Reader>().unwrap();
    extended.register::<Writer>().unwrap();
    let found = problems(&extended);
    assert!(
        ["Reader was built", "Writer was built", "mean `queue`"].iter().all(|text| found.contains(text)),
        "{found}"
    );
    assert!(problems(&plain).contains("no kind of node called `queue`"));
}

#[test]
fn a_kind_that_could_not_work_is_refused_when_it_is_registered() {
    let mut options = LoadOptions::default();
    options.register::<Writer>().unwrap();
    options.register::<Writer>().unwrap();
    for (refusal, words) in [
        (options.register::<Rival>(), "another registered kind"),
        (options.register::<Namesake>(), "a built-in kind"),
        (options.register::<Bypassing>(), "the key `bypass`"),
        (options.register::<Confident>(), "the setting `confidence`"),
        (options.register::<Fed>(), "Takes::Nothing"),
    ] {
        assert!(refusal.unwrap_err().message().contains(words), "{words}");
    }
}

#[test]
fn a_connector_that_the_build_lacks_names_its_feature() {
    let (message, help) = CustomKinds::default().explain_unknown("mqtt");
    assert!(message.contains("no `mqtt` connector") && help.unwrap().contains("feature `network`"));
}
