//! Generates templates from Helm's random functions, joined and wrapped in the usual ways.
//!
//! The templates are seeded. Helm's own draws cannot be. `MIGRATE_SEED` picks other templates.

use fastrand::Rng;

use super::*;

const TEMPLATES: usize = 24;
const RUNS: usize = 10;

/// Says whether a byte belongs to it.
type Alphabet = fn(&u8) -> bool;

enum Shape {
    /// A pipeline that gives this many characters of an alphabet.
    Characters {
        pipeline: String,
        length: usize,
        allows: Alphabet,
    },
    Uuid,
    Bytes(usize),
    Text(&'static str),
    Joined(Vec<Shape>),
    Base64(Box<Shape>),
}

fn is_lower_hex(byte: &u8) -> bool {
    byte.is_ascii_digit() || (b'a'..=b'f').contains(byte)
}

impl Shape {
    fn characters(rng: &mut Rng) -> Self {
        let functions: [(&str, Alphabet); 9] = [
            ("randAlphaNum N", u8::is_ascii_alphanumeric),
            ("randAlpha N", u8::is_ascii_alphabetic),
            ("randNumeric N", u8::is_ascii_digit),
            ("randAlphaNum N | lower", |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()),
            ("randAlpha N | upper", u8::is_ascii_uppercase),
            ("randAlphaNum N | shuffle", u8::is_ascii_alphanumeric),
            ("randAlphaNum 64 | sha256sum | trunc N", is_lower_hex),
            ("randAscii N", |byte| (b' '..=b'~').contains(byte)),
            (r#"regexReplaceAllLiteral "\\W" (randAscii N) "@""#, |byte| {
                byte.is_ascii_alphanumeric() || b"_@".contains(byte)
            }),
        ];
        let (function, allows) = functions[rng.usize(..functions.len())];
        let length = rng.usize(6..=48);
        Self::Characters { pipeline: function.replace(" N", &format!(" {length}")), length, allows }
    }

    fn word(rng: &mut Rng) -> Self {
        match rng.u8(..8) {
            0 => Self::Uuid,
            1 => Self::Bytes(rng.usize(12..=40)),
            2 => Self::Base64(Box::new(Self::characters(rng))),
            _ => Self::characters(rng),
        }
    }

    fn any(rng: &mut Rng) -> Self {
        use Shape::{Joined, Text};
        match rng.u8(..7) {
            0 => Joined(vec![Self::word(rng), Text(","), Self::word(rng)]),
            1 => {
                Joined(vec![Text(r#"{"id":""#), Self::word(rng), Text(r#"","key":""#), Self::word(rng), Text(r#""}"#)])
            }
            2 => Joined(vec![Text("db://app:"), Self::word(rng), Text("@db:5432/app")]),
            3 => Joined(vec![Text("Aa1"), Self::characters(rng)]),
            4 => Joined(vec![Text("[main]\nkey = "), Self::word(rng), Text("\n")]),
            _ => Self::word(rng),
        }
    }

    fn pipeline(&self) -> String {
        match self {
            Self::Characters { pipeline, .. } => format!("({pipeline})"),
            Self::Uuid => "uuidv4".into(),
            Self::Bytes(count) => format!("(randBytes {count})"),
            Self::Text(text) => format!("{text:?}"),
            Self::Joined(parts) => {
                format!(r#"(list {} | join "")"#, Vec::from_iter(parts.iter().map(Self::pipeline)).join(" "))
            }
            Self::Base64(inner) => format!("({} | b64enc)", inner.pipeline()),
        }
    }

    fn length(&self) -> usize {
        match self {
            Self::Characters { length, .. } => *length,
            Self::Uuid => 36,
            Self::Bytes(count) => count.div_ceil(3) * 4,
            Self::Text(text) => text.len(),
            Self::Joined(parts) => parts.iter().map(Self::length).sum(),
            Self::Base64(inner) => inner.length().div_ceil(3) * 4,
        }
    }

    /// Whether the template could have given this value.
    fn fits(&self, value: &[u8]) -> bool {
        use base64::{Engine, engine::general_purpose::STANDARD};
        value.len() == self.length()
            && match self {
                Self::Characters { allows, .. } => value.iter().all(allows),
                Self::Uuid => {
                    value.iter().zip(b"xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx").all(|(byte, model)| match model {
                        b'x' => is_lower_hex(byte),
                        b'v' => b"89ab".contains(byte),
                        _ => byte == model,
                    })
                }
                Self::Bytes(count) => STANDARD.decode(value).is_ok_and(|bytes| bytes.len() == *count),
                Self::Text(text) => value == text.as_bytes(),
                Self::Joined(parts) => {
                    let mut rest = value;
                    parts.iter().all(|part| part.fits(rest.split_off(..part.length()).unwrap()))
                }
                Self::Base64(inner) => STANDARD.decode(value).is_ok_and(|decoded| inner.fits(&decoded)),
            }
    }
}

fn write_generated_chart(sh: &Shell, rng: &mut Rng) -> Vec<Shape> {
    let shapes: Vec<_> = (0..TEMPLATES).map(|_| Shape::any(rng)).collect();
    let secrets = shapes.iter().enumerate().map(|(index, shape)| {
        let value = shape.pipeline();
        format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: s{index}}}\ndata:\n  k: {{{{ {value} | b64enc | quote }}}}\n")
    });
    write_chart(sh, &String::from_iter(secrets));
    shapes
}

fn seeded() -> Rng {
    Rng::with_seed(std::env::var("MIGRATE_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

const MIGRATE: &str = "secretsource migrate --chart ./app -n $NS --out out";

#[test]
fn ten_runs_give_one_component_whose_values_have_the_charts_shapes() {
    let t = Sandbox::new();
    let sh = Shell::new().at(&t).with_vault(&t.vault());
    let shapes = write_generated_chart(&sh, &mut seeded());
    sh.run(&format!("{MIGRATE} --push; cp -r out first"));
    for _ in 1..RUNS {
        sh.run(&format!("rm -r out; {MIGRATE}; diff -r first out >&2"));
    }
    apply_sources(&t, &sh);
    for (index, shape) in shapes.iter().enumerate() {
        let value = &t.secret(&format!("s{index}"))["k"];
        assert!(shape.fits(value.as_bytes()), "{} gave {value:?}", shape.pipeline());
    }
}

#[test]
fn no_sequence_of_later_runs_changes_a_live_value() {
    let t = Sandbox::new();
    let sh = Shell::new().at(&t).with_vault(&t.vault());
    let mut rng = seeded();
    write_generated_chart(&sh, &mut rng);
    sh.run("helm install app ./app");
    let before = live_secrets(&t);
    sh.run(&format!("{MIGRATE} --push --existing"));
    apply_sources(&t, &sh);
    assert_eq!((before.len(), &live_secrets(&t)), (TEMPLATES, &before));

    // A run that could change a value may refuse to write, but these two must not.
    let with_two_renders =
        "secretsource migrate <(helm template app ./app) <(helm template app ./app) -n $NS --out out";
    let mut runs = vec![format!("{MIGRATE} --push"), format!("{MIGRATE} --existing --tool flux")];
    for flag in ["--generate", "--literal"] {
        runs.push(format!("{MIGRATE} {flag} s{}/k || true", rng.usize(..TEMPLATES)));
    }
    runs.push(format!("{with_two_renders} || true"));
    rng.shuffle(&mut runs);
    for run in runs {
        sh.run(&run);
        apply_sources(&t, &sh);
        assert_eq!(live_secrets(&t), before, "{run}");
    }
}
