use super::*;

fn chart(style: Style, points: impl IntoIterator<Item = (f64, f64)>) -> Chart {
    let mut chart = Chart::new(Design {
        style,
        title: "Title".to_owned(),
        x_name: "x".to_owned(),
        x_zone: None,
        x_is_event_time: false,
        min: None,
        max: None,
        combine: Combine::Sum,
        bins: 10,
        marker_names: Vec::new(),
        extras: Extras::default(),
    });
    chart.add_series(|| "y".to_owned());
    points.into_iter().for_each(|(x, y)| chart.add(0, &x.into(), &y.into()));
    chart
}

fn view(zoom: Option<(f64, f64)>) -> ChartView {
    ChartView { size: [640.0, 360.0], zoom, ..ChartView::default() }
}

fn drawn(drawing: &Drawing) -> Vec<(f64, f64)> {
    drawing.layers[0].spots.iter().map(|spot| (spot.x, spot.y)).collect()
}

#[test]
fn thinning_keeps_every_spike_in_bounded_memory() {
    let spikes = [(777.0, 90.0), (31_337.0, -50.0), (64_000.0, 12.0), (99_998.0, 40.0)];
    let mut random = fastrand::Rng::with_seed(1);
    let mut points: Vec<(f64, f64)> = (0..100_000).map(|x| (f64::from(x), random.f64())).collect();
    spikes.iter().for_each(|spike| points[spike.0 as usize] = *spike);
    for is_shuffled in [false, true] {
        if is_shuffled {
            random.shuffle(&mut points);
        }
        for style in [Style::Line, Style::Scatter] {
            let chart = chart(style, points.iter().copied());
            let kept = match &chart.series[0].points {
                Points::Strip(strip) => strip.buckets.len(),
                Points::Cloud(cloud) => cloud.dots().count(),
                _ => unreachable!(),
            };
            assert!((1000..=4098).contains(&kept), "{style:?} keeps {kept}");
            let drawn = drawn(&chart.draw(&view(None)));
            assert!(spikes.iter().all(|spike| drawn.contains(spike)), "{style:?}");
        }
    }
}

#[test]
fn a_histogram_counts_exactly_however_many_values_there_are() {
    let mut random = fastrand::Rng::with_seed(2);
    let thousandths: Vec<i32> = (0..40_000).map(|_| random.i32(-4_000..5_999)).collect();
    let drawing = chart(Style::Histogram, thousandths.iter().map(|n| (f64::from(*n) / 1000.0, 1.0))).draw(&view(None));
    let count = |bin| thousandths.iter().filter(|n| n.div_euclid(1000) == bin).count() as f64;
    assert_eq!(drawn(&drawing).iter().map(|bar| bar.1).collect::<Vec<_>>(), (-4..6).map(count).collect::<Vec<_>>());
    assert_eq!(drawing.hover([0.0, 300.0]).unwrap().x, "-4 to -3");
}

#[test]
fn zooming_shows_a_stretch_and_hovering_its_values() {
    let drawing =
        chart(Style::Line, (0..100).map(|x| (f64::from(x), f64::from(x * 1000)))).draw(&view(Some((9.5, 12.5))));
    assert_eq!(drawn(&drawing), [(10.0, 10_000.0), (11.0, 11_000.0), (12.0, 12_000.0)]);
    let hover = drawing.hover([drawing.plot[0][0].midpoint(drawing.plot[1][0]), 100.0]).unwrap();
    assert_eq!((&*hover.x, &*hover.y), ("11", "11,000"));
}

#[test]
fn odd_numbers_draw_inside_the_picture() {
    let odd = [0.0, -0.0, 5e-324, 1e-300, 1.0, 1.0 + f64::EPSILON, 1.7e15, -1e300, 1e300, f64::MAX, f64::NAN];
    for style in [Style::Line, Style::Scatter, Style::Bar, Style::Histogram, Style::Gauge] {
        for (index, (a, b)) in odd.iter().flat_map(|a| odd.map(|b| (*a, b))).enumerate() {
            let mut chart = chart(style, [(a, b), (b, a)]);
            chart.design.x_zone = (index % 2 == 0).then_some(TimeZone::UTC);
            for zoom in [None, Some((a, b))] {
                let drawing = chart.draw(&view(zoom));
                let is_inside = |at: &[f32; 2]| (0.0..=640.0).contains(&at[0]) && (0.0..=360.0).contains(&at[1]);
                let strays = drawing.marks.iter().filter(|mark| match mark {
                    ChartMark::Line { points, .. } | ChartMark::Polygon { points, .. } => !points.iter().all(is_inside),
                    ChartMark::Rectangle { min, max, .. } => !is_inside(min) || !is_inside(max),
                    ChartMark::Dot { centre: at, .. } | ChartMark::Text { at, .. } => !is_inside(at),
                });
                assert_eq!(strays.count(), 0, "{style:?} of {a} and {b}");
            }
        }
    }
}

#[test]
fn ticks_fall_on_round_numbers_and_local_times() {
    let labels = |axis: axis::Axis| axis.ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join("|");
    assert_eq!(labels(axis::Axis::of_numbers((-0.05, 0.33), 4.0, 0.0)), "0|0.1|0.2|0.3");
    assert_eq!(labels(axis::Axis::of_numbers((0.0, 1.6e6), 4.0, 1.0)), "0|0.5M|1.0M|1.5M");
    let kolkata = TimeZone::get("Asia/Kolkata").unwrap();
    assert_eq!(labels(axis::Axis::of_times((0.0, 86_400e6), 4.0, &kolkata)), "06:00|12:00|18:00|Jan 2");
}

/// Series `s0`, `s1` and so on, each with these values at x = 0, 1 and so on.
fn many(style: Style, count: usize, values: impl Fn(usize) -> Vec<f64>) -> Chart {
    let mut chart = Chart::new(self::chart(style, []).design);
    for index in 0..count {
        let series = chart.add_series(|| format!("s{index}"));
        (0..).zip(values(index)).for_each(|(x, y)| chart.add(series, &f64::from(x).into(), &y.into()));
    }
    chart
}

fn texts(drawing: &Drawing) -> Vec<&str> {
    drawing
        .marks
        .iter()
        .filter_map(|mark| if let ChartMark::Text { text, .. } = mark { Some(&**text) } else { None })
        .collect()
}

/// The number of points in each line of a series, whose colours are not the grid's.
fn lines(drawing: &Drawing) -> Vec<usize> {
    let is_of_series = |colour: &[u8; 4]| drawing.layers.iter().any(|layer| layer.colour[..3] == colour[..3]);
    let length = |mark: &ChartMark| match mark {
        ChartMark::Line { points, colour, .. } if is_of_series(colour) => Some(points.len()),
        _ => None,
    };
    drawing.marks.iter().filter_map(length).collect()
}

#[test]
fn of_many_series_those_that_stand_out_are_named_and_no_line_joins_two() {
    let values = |series| match series {
        17 => vec![5.0, 90.0, 5.0],
        22 => vec![5.0, 5.0, -40.0],
        _ => vec![5.0, 6.0, 5.0],
    };
    for style in [Style::Line, Style::Scatter, Style::Bar] {
        let drawing = many(style, 23, values).draw(&view(None));
        assert!(["s17", "s22", "13 others"].iter().all(|name| texts(&drawing).contains(name)), "{style:?}");
    }
    assert!(texts(&many(Style::Gauge, 23, values).draw(&view(None))).contains(&"s22"));
    let drawing = many(Style::Line, 23, values).draw(&view(None));
    assert_eq!((lines(&drawing), &*drawing.layers[0].name), (vec![3; 23], "s8"));
    let bars = many(Style::Bar, 23, values).draw(&view(None));
    assert_eq!(bars.layers[10].spots.iter().map(|spot| spot.y).collect::<Vec<_>>(), [65.0, 78.0, 65.0]);
}

#[test]
fn series_beyond_the_limit_are_dots_that_keep_their_spikes() {
    let chart = many(Style::Line, 1200, |series| vec![1.0, if series == 1100 { 90.0 } else { 2.0 }]);
    let drawing = chart.draw(&view(None));
    assert_eq!(lines(&drawing), [2; 1000]);
    assert!(drawing.layers.iter().any(|layer| layer.name == "others" && layer.spots.iter().any(|spot| spot.y == 90.0)));
}

#[test]
fn a_line_over_time_breaks_at_a_silence_but_not_between_random_arrivals() {
    let stretches = |seconds: Vec<f64>| {
        let mut chart = chart(Style::Line, seconds.into_iter().map(|second| (second * 1e6, second)));
        chart.design.x_zone = Some(TimeZone::UTC);
        lines(&chart.draw(&view(None))).len()
    };
    assert_eq!(stretches([0, 1, 2, 7, 8, 9].map(|hour| f64::from(hour) * 3600.0).into()), 2);
    assert_eq!(stretches((0..20_000).filter(|second| !(9000..9500).contains(second)).map(f64::from).collect()), 2);
    let mut random = fastrand::Rng::with_seed(3);
    let mut now = 0.0;
    let mut arrivals = |count: usize, after: f64| {
        now += after;
        let mut next = || {
            now -= libm::log(1.0 - random.f64());
            now
        };
        (0..count).map(|_| next()).collect::<Vec<_>>()
    };
    let before = arrivals(300, 0.0);
    let after = arrivals(300, 100.0);
    assert_eq!((stretches(before.clone()), stretches([before, after].concat())), (1, 2));
}
