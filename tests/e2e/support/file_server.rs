//! Serves the files of a folder over HTTP on loopback, as a chart repository does.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use super::Seen;

pub struct FileServer {
    pub url: String,
    requested: Arc<Mutex<Vec<String>>>,
}

impl FileServer {
    pub fn start(folder: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requested = Arc::new(Mutex::new(Vec::new()));
        let (folder, log) = (folder.to_owned(), requested.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = Seen::receive(&stream).unwrap();
                let name = request.target.rsplit('/').next().unwrap();
                log.lock().unwrap().push(name.to_owned());
                let body = fs::read(folder.join(name)).unwrap();
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                    .unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        Self { url, requested }
    }

    /// Counts the requests for files whose names end like this.
    pub fn requests_for(&self, ending: &str) -> usize {
        self.requested.lock().unwrap().iter().filter(|name| name.ends_with(ending)).count()
    }
}
