use std::process::Command;

use super::Running;
use crate::support::*;

#[test]
fn the_call_plays_from_an_empty_folder_and_leaves_it_empty() {
    let folder = tempfile::tempdir().unwrap();
    let shown = run(sidecall(["demo", "--once", "--listen", "127.0.0.1:0"]).current_dir(&folder)).expect(0).stdout;
    for part in ["invalid_arguments", "One moment", "not sent again", "bookings: B-1\n", "DELETE /bookings/B-1"] {
        assert_contains(&shown, part);
    }
    assert_eq!(shown.matches("POST /bookings (signature verified)").count(), 1);
    assert!(!shown.contains('\u{1b}'));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn it_stays_up_and_its_curl_line_works_as_printed() {
    let demo = Running::start(&mut sidecall(["demo", "--listen", "127.0.0.1:0"]));
    let curl = std::iter::repeat_with(|| demo.line()).find(|line| line.starts_with("  curl ")).unwrap();
    let result = run(Command::new("sh").args(["-c", &curl]).env("no_proxy", "*")).expect(0).json();
    assert_has!(content(&result), {"day": "saturday", "free": ["18:00", "19:30", "21:00"]});
    demo.interrupt().expect(0);
}
