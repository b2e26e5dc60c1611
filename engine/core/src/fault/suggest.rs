//! Finds the name that a misspelt one was meant to be.

/// "did you mean `x`?" for the candidate nearest to `typed`, if one is near enough to be a slip.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let loose = |name: &str| -> String { name.to_lowercase().replace([' ', '_', '-'], "") };
    let wanted = loose(typed);
    let length = wanted.chars().count();
    // Edit distance is quadratic, and nobody mistypes a name this long.
    if length > 200 {
        return None;
    }
    let allowed = length.div_ceil(3);
    let scored = candidates.into_iter().filter(|name| *name != typed && name.len() <= 800).filter_map(|name| {
        let known = loose(name);
        let distance = strsim::osa_distance(&wanted, &known);
        let abbreviates = length.min(known.len()) >= 3 && (known.starts_with(&wanted) || wanted.starts_with(&known));
        ((distance <= allowed && distance < length) || abbreviates).then_some((distance, name))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, name)| format!("did you mean `{name}`?"))
}

#[cfg(test)]
mod tests {
    use super::did_you_mean;

    #[test]
    fn suggests_slips_case_and_abbreviations_only() {
        let names = ["filter", "temperature", "Unit Price", "x"];
        let suggest = |typed| did_you_mean(typed, names);
        assert_eq!(suggest("fitler").unwrap(), "did you mean `filter`?");
        assert_eq!(suggest("temp").unwrap(), "did you mean `temperature`?");
        assert_eq!(suggest("unit_price").unwrap(), "did you mean `Unit Price`?");
        assert_eq!(suggest("window"), None);
        assert_eq!(suggest("y"), None);
    }
}
