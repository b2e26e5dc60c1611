use serde_json::{Value, json};
use weir_engine::testing::Case;

use super::drain::{Message, Template, VARIABLE};

fn mined(settings: &str, texts: &[&str]) -> Case {
    let line = |(second, text)| format!("{}\n", json!({"ts": second * 1000, "text": text}));
    let lines: String = texts.iter().enumerate().map(line).collect();
    Case::new(&format!("t: {{kind: template, from: events, field: text, {settings}}}")).events("events", lines)
}

fn column(case: &Case, name: &str) -> Value {
    case.rows("t").iter().map(|row| row[name].clone()).collect()
}

#[test]
fn messages_that_differ_in_their_values_share_a_template() {
    let case = mined(
        "",
        &[
            "jk2_init() Found child 6725 in slot 10",
            "login failed for user=ann, from [10.0.0.1]",
            "jk2_init() Found child 9 in slot 7",
            "login failed for user=bob, from [::1]",
            "",
        ],
    );
    assert_eq!(column(&case, "template_id"), json!([1, 2, 1, 2, 3]));
    assert_eq!(column(&case, "is_new"), json!([true, true, false, false, true]));
    assert_eq!(column(&case, "template")[2], "jk2_init() Found child <*> in slot <*>");
    assert_eq!(column(&case, "template")[3], "login failed for user=<*>, from [<*>]");
    assert_eq!(column(&case, "variables")[3], json!(["bob", "::1"]));
}

#[test]
fn neither_a_loggers_head_nor_shared_words_hide_a_new_message() {
    for head in ["[main] com.shop.Cart - ", "[main] INFO Cart - ", "shop.cart - INFO - ", "root - INFO - ", ""] {
        let said = [
            "Cache hit ratio 0.04",
            "Cache hit ratio 0.38",
            "Root shell was opened",
            "Login succeeded for ann from home",
            "Login succeeded for bob from home",
            "Login failed for bob from home",
        ];
        let texts = said.map(|said| format!("{head}{said}"));
        let case = mined("", &texts.each_ref().map(String::as_str));
        assert_eq!(column(&case, "template_id"), json!([1, 1, 2, 3, 3, 4]), "{head}");
    }
    assert_eq!(column(&mined("", &["user logged in - ann", "user logged in - bob"]), "template_id"), json!([1, 1]));
}

#[test]
fn rare_goes_by_the_share_so_far_and_nothing_is_flagged_while_learning() {
    let texts = [vec!["all is well"; 20], vec!["disk on fire"; 3]].concat();
    let case = mined("rare: 0.1, learn: 5s", &texts);
    let rows = case.rows("t");
    assert_eq!(
        [&rows[0]["is_new"], &rows[20]["is_new"], &rows[21]["is_rare"], &rows[22]["is_rare"]],
        [false, true, true, false]
    );
    assert_eq!(rows.iter().filter(|row| row["is_new"] == true).count(), 1);
    assert_eq!(mined("max_templates: 1", &texts).rows("t.errors").len(), 3);
}

#[test]
fn a_template_and_its_variables_give_back_the_message() {
    let mut random = fastrand::Rng::with_seed(5);
    let pieces = ["a", "é", "=", "12", "(", ")", ":", ",", ".", "x9", "<", ">", "-", "名"];
    for _ in 0..2000 {
        let mut text = || {
            let words = (0..3).map(|_| (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect());
            words.collect::<Vec<String>>().join(" ")
        };
        let texts = [text(), text(), text()];
        let mut template = Template::of(&Message::of(&texts[0]));
        texts.iter().for_each(|text| template.learn(&Message::of(text)));
        for text in &texts {
            let variables = template.variables(&Message::of(text));
            let filled = variables.iter().fold(template.text(), |filled, part| filled.replacen(VARIABLE, part, 1));
            assert_eq!(filled, *text, "{}", template.text());
        }
    }
}
