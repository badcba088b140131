//! Data files, and files as other systems save them.

use crate::*;

fn rows(options: &str, count: usize) -> Script {
    let text =
        format!("[data.d]\nfile='d.csv'\n{options}\n[[step]]\npath='/{{{{ d.a }}}}-{{{{ d.b }}}}'");
    let rows: String = (0..count).map(|row| format!("{row},{row}\n")).collect();
    Script::new(&text).with("d.csv", format!("a,b\n{rows}"))
}

#[test]
fn a_user_keeps_one_row_and_no_two_share_one_while_rows_last() {
    for order in ["sequential", "random"] {
        let seen = rows(&format!("order='{order}'"), 8).sends("-c 8 -n 80");
        let mut pairs: Vec<_> = seen.requests.iter().map(|r| (r.path(), r.connection)).collect();
        pairs.sort();
        pairs.dedup();
        let rows = pairs.iter().map(|(path, _)| path.to_string());
        assert_eq!(Vec::from_iter(rows), Vec::from_iter((0..8).map(|row| format!("/{row}-{row}"))));
    }
}

#[test]
fn iterations_share_out_the_rows_and_start_again_after_the_last() {
    let seen = rows("per='iteration'", 50).sends("-c 7 -t 2 -n 100");
    assert!((0..50).all(|row| count_of(&seen, &format!("/{row}-{row}")) == 2));

    let seen = rows("per='iteration'\norder='random'", 3).sends("-c 1 -n 90 --seed 1");
    let counts = ["/0-0", "/1-1", "/2-2"].map(|path| count_of(&seen, path));
    assert!(counts.iter().sum::<u64>() == 90 && counts.iter().all(|count| *count > 10));
    assert_ne!(paths(&seen)[..6], ["/0-0", "/1-1", "/2-2"].repeat(2));
}

#[test]
fn files_from_windows_and_spreadsheets_send_what_clean_ones_do() {
    let text = "[data.d]\nfile = '.\\d.csv'\nper = 'iteration'\n[[step]]\npath = '/'\n\
                body = '''\n{{ d.email }}\n{{ d.Full Name }}'''\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (text, data) in [
        (text, "email,full name\na@x,\"Lée,\nA\"\nb@x,Bo"),
        (&windows, "\u{feff}EMAIL;Full Name\r\na@x;\"Lée,\r\nA\"\r\n;\r\n\r\nb@x;Bo\r\n"),
        (text, "\nEmail\tfull name\t\na@x\t\"Lée,\nA\"\t\nb@x\tBo\t\n\t\t\n"),
    ] {
        let seen = Script::new(text).with("d.csv", data).sends("-c 1 -n 2");
        let bodies = seen.requests.iter().map(|request| str::from_utf8(&request.body).unwrap());
        assert_eq!(Vec::from_iter(bodies), ["a@x\nLée,\nA", "b@x\nBo"], "{data:?}");
    }
}

#[test]
fn a_total_or_a_stray_quote_is_refused_by_its_line() {
    let server = Server::always(Response::ok());
    for (data, problem) in [
        ("a,b,c\n1,2,3\nTotal,,\n", "d.csv:3: it looks like a total"),
        ("a,b\n1,2\n3,\"4\n5,6\n7,\"8\n", "d.csv:3: a quote here"),
    ] {
        rows("", 0).with("d.csv", data).on(&server, "-n 1").run().refuses(problem);
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn rows_that_are_used_twice_are_noted() {
    let server = Server::always(Response::ok());
    for (options, flags, note) in [
        ("", "-c 4 -d 300ms", None),
        ("", "-c 5 -d 300ms", Some("d had 4 rows for 5 users")),
        ("per='iteration'", "-c 2 -n 4", None),
        ("per='iteration'", "-c 2 -n 5", Some("d had 4 rows for 5 iterations")),
        ("per='iteration'\norder='random'", "-c 2 -n 9", None),
    ] {
        let run = rows(options, 4).on(&server, flags).json();
        assert_eq!(run.warnings().contains(&"rows_reused"), note.is_some(), "{run}");
        run.exits(0).says(note.unwrap_or_default());
    }
}

#[test]
fn columns_and_separator_describe_a_file_without_a_header() {
    let script = |keys: &str, rows: &str| {
        let text = "[[step]]\npath='/{{d.a}}/{{d.b}}'\n[data.d]\nfile='d'\nper='iteration'\n";
        Script::new(&[text, keys].concat()).with("d", rows)
    };
    for (keys, rows) in [
        ("columns=['A','b']", "\u{feff}\"1,5\",x\r\n\r\n2,y"),
        ("columns=['a','b']", "a;B\n1,5;x\n2;y\n"),
        ("columns=['a','b','']", "1,5;x;\n2;y;z\n"),
        ("columns=['a','b']\nseparator=':'", "1,5:x\n2:y\n"),
        ("separator='|'", "a|b\n1,5|x\n2|y\n"),
        ("columns=['a','b']\nseparator='\\t'", "1,5\tx\n2\ty\n"),
    ] {
        assert_eq!(paths(&script(keys, rows).sends("-c 1 -n 2")), ["/1%2C5/x", "/2/y"], "{rows}");
    }
    let run =
        script("columns=['a','b']", "1|x\n").on(&Server::always(Response::ok()), "-n 1").run();
    run.refuses("d:1: it has 1 cells and columns has 2").says("separator");
    let titled = script("columns=['a','b','c']", "Users in May,,\n1,2,3\n");
    titled.on(&Server::always(Response::ok()), "-n 1").run().refuses("d:1: it looks like a title");
}
