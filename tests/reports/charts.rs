//! Axes, whiskers and colours, in a page and in SVG.

use std::collections::HashSet;

use crate::support::Folder;
use crate::{between, chart, report, samples, throng};

#[test]
fn whiskers_of_one_level_keep_clear_of_each_other_and_no_colour_repeats() {
    let names: Vec<String> = (0..20).map(|number| format!("t{number}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let folder = Folder::new();
    let page = report("--format html", &samples::study(&folder, &names, &[1, 2, 64], 2));
    let throughput = chart(&page, "Throughput");
    let series = throughput["series"].as_array().unwrap();
    let [min, max] = ["min", "max"].map(|end| throughput["x"][end].as_f64().unwrap().ln());
    let dots = series.iter().flat_map(|line| line["dots"].as_array().unwrap());
    let mut shares: Vec<f64> =
        dots.map(|dot| (dot["x"].as_f64().unwrap().ln() - min) / (max - min)).collect();
    shares.sort_by(f64::total_cmp);
    let cap = throughput["cap"].as_f64().unwrap();
    assert!(cap > 0.0 && shares.len() == 60 && shares[0] > 0.0 && shares[59] < 1.0);
    assert!(shares.windows(2).all(|pair| pair[1] - pair[0] > 2.0 * cap), "{shares:?}");
    for theme in ["light", "dark"] {
        let colours: HashSet<_> = series.iter().map(|line| line["look"][theme].as_str()).collect();
        assert_eq!(colours.len(), 20);
    }
}

#[test]
fn errors_have_a_chart_only_if_there_were_some_and_its_axis_ends_at_100() {
    let folder = Folder::new();
    let rates: [(&str, &[f64]); 2] = [("a", &[100.0]), ("b", &[100.0])];
    assert!(
        !report("--format html", &samples::cases(&folder, &rates, |_, _| {})).contains("<b>Errors")
    );
    let failing = samples::cases(&folder, &rates, |run, (target, _)| {
        if target == "b" {
            (run.requests.ok, run.ok_per_sec) = (0, Some(0.0));
            run.status = [(503, run.requests.completed)].into();
        }
    });
    assert_eq!(chart(&report("--format html", &failing), "Errors")["y"]["max"], 100.0);
}

#[test]
fn the_image_has_the_ticks_colours_and_names_of_the_pages_chart() {
    let folder = Folder::new();
    let file = samples::study(&folder, &["old", "new"], &[4, 8, 16, 32], 3);
    let (image, throughput) =
        (report("--format svg", &file), chart(&report("--format html", &file), "Throughput"));
    let texts: Vec<&str> =
        between(&image, "<text ", "</text>").map(|text| text.split_once('>').unwrap().1).collect();
    for tick in ["x", "y"].iter().flat_map(|axis| throughput[axis]["ticks"].as_array().unwrap()) {
        assert!(texts.contains(&tick[1].as_str().unwrap()), "{tick} in {texts:?}");
    }
    for series in throughput["series"].as_array().unwrap() {
        assert!(texts.contains(&series["name"].as_str().unwrap()));
        let line = format!("<polyline fill=\"none\" stroke={} ", series["look"]["light"]);
        let points = between(&image, &line, "\"></polyline>").next().unwrap();
        assert_eq!(points.matches(',').count(), 4);
    }
}

#[test]
fn markdown_links_the_image_from_its_own_folder() {
    let folder = Folder::new();
    let file = samples::study(&folder, &["old", "new"], &[4], 2);
    for name in ["text", "my images"] {
        std::fs::create_dir(folder.path(name)).unwrap();
    }
    let [markdown, image] = ["text/a.md", "my images/a>#1.svg"].map(|name| folder.path(name));
    throng("report").args([&file, "-o", &markdown, "-o", &image]).run().exits(0);
    assert!(folder.read("text/a.md").contains("](<../my%20images/a%3E%231.svg>)\n"));
    assert!(folder.read("my images/a>#1.svg").starts_with("<svg xmlns="));
    assert!(!report("--format md", &file).contains("!["));
}
