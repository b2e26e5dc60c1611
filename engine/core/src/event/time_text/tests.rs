use super::*;
use crate::event::time::{DAY, HOUR, format_instant, parse_zone};

fn utc(text: &str) -> String {
    parse_instant(text, &TimeZone::UTC).map_or_else(|why| why, format_instant)
}

/// A column's times, read the way a survey reads them.
fn column(texts: &[&str], zone: &str) -> Result<Vec<Micros>, String> {
    let mut evidence = Evidence::default();
    texts.iter().for_each(|text| evidence.see(text));
    let reader = evidence.settle(&TimeReader::new(parse_zone(zone).unwrap()))?;
    let mut calendar = Calendar::default();
    texts.iter().map(|text| Ok(calendar.settle(reader.read(text)?, reader.zone()))).collect()
}

fn shown(texts: &[&str]) -> Vec<String> {
    column(texts, "UTC").unwrap().into_iter().map(format_instant).collect()
}

fn steps(texts: &[&str], zone: &str) -> Vec<Micros> {
    column(texts, zone).unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect()
}

const SAME_INSTANT: [&str; 30] = [
    "2024-03-15T14:30:05Z",
    "2024-03-15t14:30:05z",
    "2024-03-15 14:30:05",
    "2024-03-15T20:00:05+05:30",
    "2024-03-15 09:30:05 -0500",
    "2024-03-15 16:30:05+02",
    "2024-03-15 14:30:05 +0000 UTC",
    "2024-03-15T15:30:05+01:00[Europe/Paris]",
    "2024-03-15 10:30:05 America/New_York",
    "2024/03/15 14:30:05.000",
    "2024-03-15-14.30.05.000000",
    "20240315T143005Z",
    "20240315-14:30:05:000",
    "20240315143005",
    "15/03/2024 14.30.05",
    "15.03.2024, 14:30:05",
    "3/15/24 2:30:05 PM",
    "15/Mar/2024:07:30:05 -0700",
    "15-MAR-24 02.30.05 p.m.",
    "[Fri Mar 15 14:30:05 2024]",
    "Fri Mar 15 15:30:05 CET 2024",
    "Fri, 15 Mar 2024 14:30:05 GMT",
    "Fri Mar 15 2024 15:30:05 GMT+0100 (Central European Standard Time)",
    "March 15th, 2024 at 2:30:05\u{202f}pm",
    "2024年3月15日 14:30:05",
    "1710513005",
    "1710513005000",
    "1710513005000000",
    "1710513005000000000",
    "1.710513005E9",
];

#[test]
fn every_usual_spelling_gives_the_same_instant() {
    for text in SAME_INSTANT {
        assert_eq!(utc(text), "2024-03-15T14:30:05Z", "{text}");
    }
    assert!(shown(&SAME_INSTANT).iter().all(|time| time == "2024-03-15T14:30:05Z"));
}

#[test]
fn edges_of_the_calendar_and_the_clock() {
    for (text, expected) in [
        ("1710513005.000001", "2024-03-15T14:30:05.000001Z"),
        ("-1.5", "1969-12-31T23:59:58.500Z"),
        ("1901-02-03 04:05:06,789", "1901-02-03T04:05:06.789Z"),
        ("2024-02-29", "2024-02-29T00:00:00Z"),
        ("2024-02", "2024-02-01T00:00:00Z"),
        ("2024-02-29 24:00", "2024-03-01T00:00:00Z"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"),
        ("1/1/2024 12:05 AM", "2024-01-01T00:05:00Z"),
    ] {
        assert_eq!(utc(text), expected, "{text}");
    }
    for text in ["", "soon", "2023-02-29", "2024-13-01", "2024-01-01 25:00", "1.2.10", "10.0.0.1", "1e99", "1 2 30"] {
        assert_eq!(utc(text), format!("`{text}` is not a time"));
    }
    assert_eq!(utc("Mar 15 14:30:05"), "`Mar 15 14:30:05` has no year");
}

#[test]
fn formats_are_followed_and_checked() {
    let read = |format, text| TimeReader::with_format(format, TimeZone::UTC)?.instant(text).map(format_instant);
    assert_eq!(read("%y%m%d %I%M %p", "240315 0230 PM").unwrap(), "2024-03-15T14:30:00Z");
    assert_eq!(read("%Y", "1999").unwrap(), "1999-01-01T00:00:00Z");
    assert_eq!(read("%F %T %z", "2024-03-15 15:30:05 +0100").unwrap(), "2024-03-15T14:30:05Z");
    assert_eq!(read("epoch_ms", "1500").unwrap(), "1970-01-01T00:00:01.500Z");
    assert_eq!(read("excel", "45366.604224537").unwrap(), "2024-03-15T14:30:05Z");
    assert_eq!(read("day_first", "01/02/2024").unwrap(), "2024-02-01T00:00:00Z");
    assert!(read("%d/%m/%Y", "30/02/2024").is_err());
    assert!(read("epoch_sm", "1").unwrap_err().contains("did you mean"));
}

#[test]
fn the_column_decides_what_one_value_cannot() {
    assert_eq!(shown(&["01/02/2024", "13/02/2024"])[0], "2024-02-01T00:00:00Z");
    assert_eq!(shown(&["01/02/2024", "01/13/2024"])[0], "2024-01-02T00:00:00Z");
    assert!(column(&["01/02/2024", "03/02/2024"], "UTC").unwrap_err().contains("`time_format`"));
    assert_eq!(shown(&["20240131", "20240201"])[1], "2024-02-01T00:00:00Z");
    assert_eq!(shown(&["-300000000000", "86400000000", "300000000000"])[1], "1972-09-27T00:00:00Z");
    assert_eq!(steps(&["1710513005", "1710513006000"], "UTC"), [SECOND]);
}

#[test]
fn digits_that_spell_a_date_are_that_date() {
    for (text, expected) in [
        ("20240315", "2024-03-15T00:00:00Z"),
        ("202403151430", "2024-03-15T14:30:00Z"),
        ("20240315143005250", "2024-03-15T14:30:05.250Z"),
        ("99991231", "9999-12-31T00:00:00Z"),
        ("20249999", "1970-08-23T08:59:59Z"),
    ] {
        assert_eq!(utc(text), expected, "{text}");
    }
    assert_eq!(shown(&["2024031514", "2024031515"])[1], "2024-03-15T15:00:00Z");
    assert_eq!(steps(&["20240098", "20240099", "20240100", "20240101"], "UTC"), [SECOND; 3]);
    assert_eq!(column(&["20240131", "20240201", "0"], "UTC").unwrap_err(), "`0` is not a time");
}

#[test]
fn the_years_run_from_1_to_9999() {
    for text in ["0001-01-01T00:00:00Z", "9999-12-31T00:00:00Z", "9999-12-31T23:59:59.999999Z"] {
        assert_eq!(utc(text), text);
    }
    assert_eq!(column(&["9999-12-31 09:00"], "Asia/Tokyo").map(|times| times[0]), parse_time("9999-12-31"));
}

#[test]
fn a_short_year_is_at_the_end_that_changes_least() {
    assert_eq!(shown(&["17/06/09 20:10:40", "17/06/10 01:00:00"])[0], "2017-06-09T20:10:40Z");
    assert_eq!(shown(&["17/06/09 20:10:40", "18/06/09 01:00:00"])[0], "2009-06-17T20:10:40Z");
    assert_eq!(shown(&["06/09/17", "06/13/17"])[0], "2017-06-09T00:00:00Z");
    assert_eq!(utc("99/06/09 20:10"), "1999-06-09T20:10:00Z");
    for texts in [&["17/06/09 20:10:40", "17/06/09 20:10:41"][..], &["31/12/21", "31/12/22"]] {
        assert!(column(texts, "UTC").unwrap_err().contains("could have the year first or last"));
    }
    assert!(utc("17/06/09 20:10:40").contains("`year_first`"));
    let reader = TimeReader::with_format("year_first", TimeZone::UTC).unwrap();
    assert_eq!(reader.instant("17/06/09 20:10:40"), parse_time("2017-06-09 20:10:40"));
}

#[test]
fn milliseconds_after_a_colon_need_no_padding() {
    let times = shown(&["20171223-22:15:29:11", "20171223-22:15:29:606", "20171224-0:0:0:6"]);
    assert_eq!(times, ["2017-12-23T22:15:29.011Z", "2017-12-23T22:15:29.606Z", "2017-12-24T00:00:00.006Z"]);
    assert!(column(&["2017-12-23 22:15:29:05"], "UTC").unwrap_err().contains("hundredths"));
    let reader = TimeReader::with_format("%F %T:%f", TimeZone::UTC).unwrap();
    assert_eq!(reader.instant("2017-12-23 22:15:29:05"), parse_time("2017-12-23 22:15:29.05"));
}

#[test]
fn years_and_days_roll_over() {
    assert_eq!(steps(&["Dec 31 23:59:59", "Jan  1 00:00:01", "Dec 31 23:59:58"], "UTC"), [2 * SECOND, -3 * SECOND]);
    assert_eq!(steps(&["Feb 28 12:00:00", "Mar  1 12:00:00"], "UTC"), [DAY]);
    assert_eq!(steps(&["Feb 28 12:00:00", "Feb 29 12:00:00", "Mar  1 12:00:00"], "UTC"), [DAY, DAY]);
    assert_eq!(steps(&["23:59:59", "00:00:01"], "UTC"), [2 * SECOND]);
}

#[test]
fn a_repeated_hour_follows_the_order_of_the_rows() {
    let steps_of = |clocks: &[&str]| {
        let texts: Vec<String> = clocks.iter().map(|clock| format!("2024-11-03 {clock}")).collect();
        steps(&texts.iter().map(String::as_str).collect::<Vec<_>>(), "America/New_York")
    };
    assert_eq!(steps_of(&["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]), [HOUR / 2; 5]);
    assert_eq!(steps_of(&["02:00", "01:30", "01:00", "01:30", "01:00", "00:30"]), [-HOUR / 2; 5]);
    assert_eq!(steps_of(&["01:30 EDT", "01:30 EST"]), [HOUR]);
    let hourly = ["2024-11-02 23:00", "2024-11-03 00:00", "2024-11-03 01:00", "2024-11-03 01:00", "2024-11-03 02:00"];
    assert_eq!(steps(&hourly, "America/New_York"), [HOUR; 4]);
}

#[test]
fn a_repeated_hour_is_told_apart_for_any_number_of_meters() {
    let zone = parse_zone("Europe/Berlin").unwrap();
    let reader = TimeReader::new(zone.clone());
    let change = parse_time("2024-10-27T01:00:00Z").unwrap();
    for (step, meters) in [(HOUR, 1), (HOUR, 3), (-HOUR, 3), (HOUR / 2, 3), (HOUR / 4, 2), (-HOUR / 2, 40)] {
        let first = if step > 0 { change - 2 * HOUR } else { change + HOUR };
        let times: Vec<Micros> = (0..12 * meters).map(|row| first + row / meters * step).collect();
        let mut calendar = Calendar::default();
        let mut read = |time: &Micros| {
            // A checkpoint may fall between any two rows.
            calendar = postcard::from_bytes(&postcard::to_stdvec(&calendar).unwrap()).unwrap();
            calendar.settle(reader.read(&clock_reading(*time, &zone).unwrap().to_string()).unwrap(), &zone)
        };
        assert_eq!(times.iter().map(&mut read).collect::<Vec<_>>(), times, "{step} {meters}");

        let keys: Vec<_> = times.iter().map(|time| crate::event::Key::of_event(*time, 0, 0)).collect();
        for length in [1, 2, 7, keys.len()] {
            let mut in_chunks = Calendar::default();
            keys.chunks(length).for_each(|chunk| in_chunks.pass_all(chunk));
            assert_eq!(in_chunks, calendar);
        }
    }
}

#[test]
fn a_calendar_of_the_first_release_keeps_its_pace() {
    let stored = postcard::to_stdvec(&(2001_i16, Some(0_i64), [HOUR; 2], None::<i16>)).unwrap();
    let mut calendar: Calendar = postcard::from_bytes(&stored).unwrap();
    assert_eq!(calendar.settle(Reading::Repeated { earlier: 0, later: HOUR }, &TimeZone::UTC), HOUR);
}

#[test]
fn times_are_read_as_go_prints_them() {
    for end in ["10:00:00 +0100 CET m=+0.01", "13:00:00 +0400 +04", "06:00:00.000000001 -0300 -03 m=-12.000000001"] {
        assert_eq!(utc(&format!("2024-03-15 {end}")), utc("2024-03-15T09:00:00Z"));
    }
    assert!(parse_time("2024-03-15 10:00:00 +0100 CET m=x").is_err());
}

#[test]
fn random_instants_survive_being_written_and_read() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let time = Timestamp::from_second(random.i64(-8_000_000_000..8_000_000_000)).unwrap();
        for format in ["%FT%TZ", "%d %b %Y %I:%M:%S %p", "%a %B %e %T %Y", "%d.%m.%Y %T", "%Y%m%d %H%M%S", "%s"] {
            let text = jiff::fmt::strtime::format(format, &time.to_zoned_datetime(TimeZone::UTC)).unwrap();
            assert_eq!(parse_instant(&text, &TimeZone::UTC), Ok(time.as_microsecond()), "{text}");
        }
    }
}

/// `WEIR_FUZZ_ROUNDS` makes it run longer.
#[test]
fn damaged_times_are_refused_or_in_range() {
    let rounds = std::env::var("WEIR_FUZZ_ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap());
    let alphabet: Vec<char> = "00112999-+:./, TZe[(é−ap".chars().collect();
    let zone = parse_zone("Australia/Lord_Howe").unwrap();
    let formats = ["auto", "excel", "epoch_s", "day_first", "%F %T", "%s"];
    let readers = formats.map(|format| TimeReader::with_format(format, zone.clone()).unwrap());
    let mut random = fastrand::Rng::with_seed(2);
    let mut calendar = Calendar::default();
    for round in 0..rounds {
        let seeds = [SAME_INSTANT[round % 30], SAME_INSTANT[round % 30], "Feb 29 02:10:00", "9999-12-31 23:59"];
        let mut text: Vec<char> = seeds[random.usize(..4)].chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=text.len());
            let end = (at + random.usize(..3)).min(text.len());
            let added: Vec<char> = (0..random.usize(..3)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            text.splice(at..end, added);
        }
        let text: String = text.into_iter().collect();
        Evidence::default().see(&text);
        for reading in readers.iter().filter_map(|reader| reader.read(&text).ok()) {
            let time = calendar.settle(reading, &zone);
            assert!(is_writable(time), "{text}");
        }
    }
}
