//! Bars, the histogram and the live view.

use crate::support::{Folder, Response, Server, ms, program, wait_until};
use crate::{report, samples};

#[test]
fn the_histogram_holds_every_sample_and_only_details_has_it() {
    let folder = Folder::new();
    let file = folder.write("run.json", samples::measured().to_json());
    let text = report("--details", &file);
    let rows = text.lines().skip_while(|line| !line.contains("Latency up to")).skip(2);
    let counts = rows.map_while(|row| row.split('|').nth(1)?.trim().parse::<u64>().ok());
    assert_eq!(counts.sum::<u64>(), 200, "{text}");
    assert!(text.contains('█') && report("", &file).is_ascii());
}

#[test]
fn a_sweeps_table_has_bars_and_fits_100_columns_whatever_the_names() {
    let folder = Folder::new();
    for name in ["new".into(), "127.0.0.1:8080/api".into(), "x".repeat(300), "漢".repeat(60)] {
        let text = report("--details", &samples::study(&folder, &["old", &name], &[8, 1000], 3));
        let mut rows = text.lines().filter(|line| line.starts_with([' ', '-']));
        assert!(rows.all(|line| console::measure_text_width(line) <= 100), "{text}");
        let bar = |rate| text.lines().find(|row| row.contains(rate)).unwrap().matches('█').count();
        assert!(bar("808 ±") > 0 && bar("1,616 ±") / 2 == bar("808 ±"), "{text}");
    }
}

/// A tmux server of its own, with one pane that runs throng and then says how it ended.
struct Pane(Folder);

impl Pane {
    fn start(environment: &str, arguments: &str) -> Self {
        let pane = Self(Folder::new());
        let script = format!(
            "trap : INT; seq 12; env -u NO_COLOR XDG_STATE_HOME='{}' {environment} '{}' {arguments}; echo ended $?; sleep 60",
            pane.0.path(""),
            env!("CARGO_BIN_EXE_throng")
        );
        pane.tmux(&["new-session", "-d", "-x", "100", "-y", "20", "sh", "-c", &script]);
        pane
    }

    fn tmux(&self, words: &[&str]) -> String {
        let command = program("tmux").args(["-u", "-f", "/dev/null", "-S", &self.0.path("socket")]);
        command.args(words).run().stdout
    }

    /// The scrollback and the screen, with colours, once they hold `text`.
    fn showing(&self, text: &str) -> String {
        let capture = || self.tmux(&["capture-pane", "-p", "-e", "-J", "-S", "-"]);
        let mut screen = String::new();
        wait_until(text, || {
            std::thread::sleep(ms(50));
            screen = capture();
            screen.contains(text)
        });
        screen
    }
}

impl Drop for Pane {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_live_view_survives_a_resize_and_ctrl_c_and_leaves_only_the_report() {
    let server = Server::always(Response::status(503).after(ms(5)));
    for (command, report) in [("-d 50s", "Requests/sec"), ("sweep -d 1s --repeats 50", "Ok/s")] {
        let pane = Pane::start("", &format!("{command} {}", server.url()));
        let live = pane.showing(if command.starts_with("sweep") { "run 2 of" } else { "not ok" });
        assert!(live.contains("\x1b[31m503") && live.contains('█'), "{live}");
        for columns in ["24", "100"] {
            pane.tmux(&["resize-window", "-x", columns]);
            std::thread::sleep(ms(1500));
        }
        pane.tmux(&["send-keys", "C-c"]);
        let left = pane.showing("ended 130");
        assert!(left.contains(report) && left.contains("\n12"), "{left}");
        assert!(
            ["statuses ", "  ok/s ", "  [", "▁", "^C"].iter().all(|part| !left.contains(part)),
            "{left}"
        );
    }
}

#[test]
#[ignore = "needs tmux"]
fn no_color_gives_the_live_view_without_colour() {
    let server = Server::always(Response::ok().after(ms(5)));
    let live = Pane::start("NO_COLOR=1", &format!("-d 50s {}", server.url())).showing("200: ");
    assert!(!live.contains('\x1b'), "{live}");
}

#[test]
#[ignore = "needs tmux"]
fn a_banner_that_comes_late_through_a_pipe_keeps_no_piece_of_the_view() {
    let server = Server::always(Response::ok().after(ms(5)));
    let arguments = format!("-d 2s -c 1 {} | (sleep 0.3; cat)", server.url());
    let left = Pane::start("", &arguments).showing("ended 0");
    assert!(left.lines().any(|line| line.trim() == "1 threads and 1 connections"), "{left}");
}

#[test]
#[ignore = "needs tmux"]
fn a_closed_terminal_saves_the_result_and_calls_done() {
    let (server, folder) = (Server::always(Response::ok().after(ms(5))), Folder::new());
    let code = format!("function done() io.open('{}', 'w'):close() end", folder.path("done"));
    let (script, result) = (folder.write("script.lua", code), folder.path("run.json"));
    let pane = Pane::start("", &format!("-d 50s -s {script} -o {result} {}", server.url()));
    server.await_requests(20);
    drop(pane);
    wait_until("done is called", || folder.names().contains(&"done".into()));
    assert!(folder.read("run.json").contains(r#""interrupted": true"#));
}
