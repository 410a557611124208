//! Files that have been edited, cut short or converted.

use super::*;

const PLAIN: &str =
    "user: canary-user\npassword: canary-password\nnote_unencrypted: canary-note\nhosts: [canary-a, canary-b]\n";

fn swap_lines(text: &str, a: usize, b: usize) -> String {
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    lines.swap(a, b);
    lines.concat()
}

#[test]
fn a_damaged_file_gives_a_condition_that_names_the_cause_and_quotes_nothing_and_the_last_data_stays() {
    let sh = shell();
    let t = sandbox_with_key(&sh);
    let good = encrypt(&sh, PLAIN);
    let for_stranger = sh.run(&format!("sops encrypt --age {} plain.yaml", new_age_key(&sh, "stranger.txt")));
    let only_encrypted = sh.run("sops --encrypt --age $RECIPIENT --mac-only-encrypted plain.yaml");
    let without = |text: &str, key| String::from_iter(text.split_inclusive('\n').filter(|line| !line.contains(key)));
    let cases = [
        (good.replace("canary-note", "canary-edit"), "MAC does not match"),
        (swap_lines(&good, 0, 1), "MAC does not match"),
        (swap_lines(&good, 4, 5), "MAC does not match"),
        (without(&good, "password:"), "MAC does not match"),
        (without(&only_encrypted, "password:"), "MAC does not match"),
        (good.replace("user:", "name:"), "moved from another key"),
        (format!("added: canary\n{good}"), "not encrypted"),
        (format!("added: canary\n{only_encrypted}"), "not encrypted"),
        (good.replace("lastmodified: \"2", "lastmodified: \"3"), "MAC cannot be decrypted"),
        (good.replace("YWdlLWVu", "YWdlLWVv"), "for age is damaged"),
        (for_stranger, "not encrypted for any key"),
        (good[..good.find("sops:").unwrap()].into(), "cut short"),
        (good[..good.find("mac:").unwrap()].into(), "lacks mac"),
        (PLAIN.into(), "not encrypted"),
        (format!("canary: ]\n{good}"), "line 1"),
    ];
    store(&t, "db", &good);
    let published = t.secret("db");
    assert_eq!(published["password"], "canary-password");
    for (text, words) in cases {
        store(&t, "db", &text);
        t.complaint("db", &["source file", words]);
        let source = t.ready("db");
        assert!(!source.to_string().contains("canary"), "{source}");
        assert_eq!(t.secret("db"), published, "{words}");
        store(&t, "db", &good);
        t.healthy("db");
    }

    store(&t, "db", PLAIN);
    t.complaint("db", &["not encrypted"]);
    t.controller().restart();
    t.caught_up("db");
    assert_eq!(t.secret("db"), published);
    assert!(!t.controller().log().contains("canary"));
}

#[test]
fn in_each_format_a_file_with_crlf_gives_the_same_data_and_a_part_of_it_gives_none() {
    let sh = shell();
    let t = sandbox_with_key(&sh);
    let files = [
        ("yaml", "a: one\nb_unencrypted: |\n  two\n  lines\n"),
        ("json", r#"{"a": "one", "b_unencrypted": "two\nlines"}"#),
        ("env", "a=one\nb_unencrypted=two\\nlines\n"),
        ("ini", "[a]\nb = one\nc_unencrypted = \"\"\"two\nlines\"\"\"\n"),
    ];
    for (format, plain) in files {
        sh.write(&format!("plain.{format}"), plain);
        let text = sh.run(&format!("sops encrypt --age $RECIPIENT plain.{format}"));
        let (crlf, part) = (format!("{format}-crlf"), format!("{format}-part"));
        store(&t, format, &text);
        store(&t, &crlf, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
        store(&t, &part, &text[..text.len() * 3 / 4]);
        assert_eq!(t.secret(&crlf), t.secret(format));
        assert!(t.secret(format).values().any(|value| value.contains("one")));
        t.wait("SecretSource", &part, |source| condition_of(source, "Stalled").is_some());
        assert!(!t.exists("Secret", &part));
    }
}
