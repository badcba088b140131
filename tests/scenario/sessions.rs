//! Tokens that expire, and cookies that a page copies into a header.

use crate::*;

const STEPS: &str = r#"
headers.Authorization = "{{ token }}"
[[step]]
name = "login"
once = true
renew_on = [401, 419]
path = "/login"
extract.token = { regex = ".+" }
[[step]]
once = true
path = "/setup"
[[step]]
path = "/a"
[[step]]
name = "b"
path = "/b{{ iteration }}"
"#;

/// Each request as its path and token, when the requests with these numbers get 401.
fn sent(steps: &str, count: usize, refused: &'static [usize]) -> (String, Outcome) {
    let server = Server::start(|request| {
        let status = if refused.contains(&request.number) { 401 } else { 200 };
        Response::new(status, &[], format!(":{}", request.number))
    });
    let run = Script::new(steps).on(&server, &format!("-c 1 -n {count}")).json();
    let seen = server.seen();
    let sent =
        seen.requests.iter().map(|it| [it.path(), &it.headers("authorization").concat()].concat());
    (Vec::from_iter(sent).join(" "), run)
}

#[test]
fn a_refused_step_is_tried_again_with_a_new_token_and_its_refusal_counts() {
    let (requests, run) = sent(STEPS, 8, &[3]);
    assert_eq!(requests, "/login /setup:0 /a:0 /b1:0 /login /b1:4 /a:4 /b2:4");
    run.has(&[("steps.login.requests.ok", 2), ("steps.b.not_ok.status", 1), ("requests.ok", 7)]);
}

#[test]
fn renewal_goes_round_in_no_circle() {
    let twice = "/login /setup:0 /a:0 /b1:0 /login /b1:4 /login /a:6";
    assert_eq!(sent(STEPS, 8, &[3, 5]).0, twice);
    assert_eq!(sent(STEPS, 7, &[2, 3]).0, "/login /setup:0 /a:0 /login /login /a:4 /b1:4");
    assert_eq!(sent(STEPS, 5, &[1]).0, "/login /setup:0 /login /setup:2 /a:2");
    let other_status = STEPS.replace("[401, 419]", "403");
    assert_eq!(sent(&other_status, 5, &[3]).0, "/login /setup:0 /a:0 /b1:0 /a:0");
}

#[test]
fn all_the_steps_that_renew_on_a_status_are_taken_in_order() {
    let both = STEPS.replace("path = \"/setup\"", "path = \"/setup\"\nrenew_on = 401");
    assert_eq!(sent(&both, 6, &[2]).0, "/login /setup:0 /a:0 /login /setup:3 /a:3");
}

#[test]
fn a_cookie_is_extracted_even_if_an_earlier_hop_set_it() {
    let script = Script::new(
        "[[step]]\npath='/'\nfollow_redirects=true\nextract.x={ cookie='csrftoken' }\n\
         [[step]]\npath='/post'\nheaders.X-CSRFToken='{{ x }}'",
    );
    let server = Server::start(|request| match request.path() {
        "/" => Response::new(302, &["Location: /form", "Set-Cookie: csrftoken=hunter2%3D"], ""),
        _ => Response::new(200, &["Set-Cookie: other=1"], ""),
    });
    script.on(&server, "-c 1 -n 3").json().all_ok(3);
    assert_eq!(server.seen().requests[2].header("x-csrftoken"), Some("hunter2="));
    assert!(!script.on(&server, "--dry-run").run().exits(0).stdout.contains("hunter2"));
}
