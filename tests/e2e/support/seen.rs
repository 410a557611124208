//! A request to a stand-in that speaks plain HTTP/1.1.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Seen {
    pub fn receive(stream: impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let lines = lines.collect::<io::Result<Vec<_>>>()?;
        let mut start = lines.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').map(String::from);
        let headers = lines.iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, String> = headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        let mut body = String::new();
        reader
            .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
            .read_to_string(&mut body)?;
        Ok(Self { method: start.next().unwrap(), target: start.next().unwrap(), headers, body })
    }
}
