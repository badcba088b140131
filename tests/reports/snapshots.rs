//! What throng prints, word for word. After a change that is meant, run
//! `INSTA_UPDATE=always cargo test --test reports snapshots` and read the diff.

use crate::{fixture, throng};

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
