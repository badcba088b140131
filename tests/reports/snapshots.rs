//! What throng prints, word for word. After a change that is meant, run
//! `INSTA_UPDATE=always cargo test --test reports snapshots` and read the diff.

use crate::{between, fixture, throng};

const KINDS: [&str; 7] =
    ["run", "scenario", "merged", "study", "killed-sweep", "compare", "search"];

fn assert_snapshot(name: &str, text: &str) {
    let version = regex::Regex::new(r"(Report by +\| throng )\S+ *").unwrap();
    let text = version.replace(text, "${1}VERSION ");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn the_text_of_each_kind_of_result() {
    for kind in KINDS {
        let shown = throng("report --latency --details").arg(fixture(kind)).run();
        shown.exits(0);
        assert_snapshot(
            &format!("{kind}.txt"),
            &format!("{}\nstderr:\n{}", shown.stdout, shown.stderr),
        );
    }
}

#[test]
fn the_markdown_of_each_kind_of_result() {
    for kind in KINDS {
        let shown = throng("report --format md").arg(fixture(kind)).run();
        assert_snapshot(&format!("{kind}.md"), &shown.exits(0).stdout);
    }
}

/// The commands are those that the first help lists, so a new one cannot be forgotten.
#[test]
fn the_help_of_each_command() {
    let help = |command: &str| {
        let shown = throng(command).arg("--help").env("COLUMNS", "100").run();
        shown.exits(0).stdout.clone()
    };
    let first = help("");
    assert_snapshot("help", &first);
    let listed = between(&first, "Commands:\n", "\n\n").next().unwrap().lines();
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = Vec::from_iter(names.filter(|name| !["", "help"].contains(name)));
    assert!(names.contains(&"sweep"), "{names:?}");
    for name in names {
        assert_snapshot(&format!("help-{name}"), &help(name));
    }
}
