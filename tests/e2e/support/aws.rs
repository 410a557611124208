//! AWS, as the emulator moto with its checks of signatures and IAM policies on.
//!
//! Each test reaches it through a front of its own, which adds what moto lacks, as AWS's API reference describes it:
//! `AssumeRoleWithWebIdentity` takes no signature and checks the token, temporary credentials expire, and requests may be
//! throttled.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use super::*;

pub const REGION: &str = "eu-west-1";
pub const ACCOUNT: &str = "123456789012";
const FORM: &str = "application/x-www-form-urlencoded";

type Headers = BTreeMap<String, String>;

struct Answer {
    status: u16,
    body: String,
}

/// The emulator that all tests share.
struct Moto {
    url: String,
    client: reqwest::blocking::Client,
    administrator: Credentials,
    _process: Process,
}

static MOTO: LazyLock<Moto> = LazyLock::new(|| {
    let port = free_port().to_string();
    let mut server = command(tool("moto_server"));
    // The three calls that make the administrator are the last ones that are not checked.
    server.args(["-H", "127.0.0.1", "-p", &port]).env("INITIAL_NO_AUTH_ACTION_COUNT", "3");
    server.env("AWS_EC2_METADATA_DISABLED", "true");
    let mut process = Process::spawn_quiet(server);
    process.wait_until(|| TcpStream::connect(format!("127.0.0.1:{port}")).map(drop).map_err(|error| error.to_string()));
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).timeout(None).build().unwrap();
    let nobody = Credentials::new("nobody", "nothing", None, None, "test");
    let mut moto = Moto { url: format!("http://127.0.0.1:{port}/"), client, administrator: nobody, _process: process };
    moto.administrator = moto.create_user("administrator", &["*"]);
    moto
});

impl Moto {
    fn send(&self, headers: &Headers, body: &str) -> Answer {
        let mut request = self.client.post(&self.url).body(body.to_owned());
        for (name, value) in headers {
            request = request.header(name, value);
        }
        let response = request.send().unwrap();
        Answer { status: response.status().as_u16(), body: response.text().unwrap() }
    }

    fn send_as_administrator(&self, service: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let identity = self.administrator.clone().into();
        let parameters = SigningParams::builder().identity(&identity).region(REGION).name(service);
        let parameters = parameters.time(SystemTime::now()).settings(SigningSettings::default()).build().unwrap();
        let request =
            SignableRequest::new("POST", &self.url, headers.iter().copied(), SignableBody::Bytes(body.as_bytes()));
        let (signature, _) = sign(request.unwrap(), &parameters.into()).unwrap().into_parts();
        let all = headers.iter().copied().chain(signature.headers());
        self.send(&all.map(|(name, value)| (name.into(), value.into())).collect(), body)
    }

    #[track_caller]
    fn iam(&self, action: &str, fields: &[(&str, &str)]) -> String {
        let body = form(&[&[("Action", action), ("Version", "2010-05-08")], fields].concat());
        let answer = self.send_as_administrator("iam", &[("content-type", FORM)], &body);
        assert_eq!(answer.status, 200, "{action}: {}", answer.body);
        answer.body
    }

    fn create_user(&self, name: &str, actions: &[&str]) -> Credentials {
        self.iam("CreateUser", &[("UserName", name)]);
        self.iam("PutUserPolicy", &[("UserName", name), ("PolicyName", "p"), ("PolicyDocument", &policy(actions))]);
        let key = self.iam("CreateAccessKey", &[("UserName", name)]);
        Credentials::new(element(&key, "AccessKeyId"), element(&key, "SecretAccessKey"), None, None, "test")
    }
}

fn policy(actions: &[&str]) -> String {
    json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": actions, "Resource": "*"}]}).to_string()
}

#[track_caller]
fn element<'x>(xml: &'x str, name: &str) -> &'x str {
    let inside = xml.split_once(&format!("<{name}>")).and_then(|(_, rest)| rest.split_once('<'));
    inside.unwrap_or_else(|| panic!("no {name} in {xml}")).0
}

/// One test's way to the emulator.
pub struct Aws {
    pub url: String,
    front: Arc<Front>,
}

struct Front {
    /// It reviews the tokens of ServiceAccounts.
    api: Api,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The action and the body of each request.
    calls: Vec<(String, String)>,
    /// Requests for this action are throttled, this many times.
    throttled: (String, usize),
    /// Of new temporary credentials. Default: an hour.
    life: Option<Duration>,
    /// Of temporary credentials, by the ids of their keys.
    ends: BTreeMap<String, Timestamp>,
}

impl Aws {
    pub fn start(cluster: &Cluster) -> Self {
        LazyLock::force(&MOTO);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let front = Arc::new(Front { api: cluster.api.clone(), state: Mutex::default() });
        let weak = Arc::downgrade(&front);
        thread::spawn(move || {
            for (stream, front) in listener.incoming().flatten().map_while(|stream| Some((stream, weak.upgrade()?))) {
                thread::spawn(move || front.serve(&stream));
            }
        });
        Self { url, front }
    }

    /// An administrator's call, such as `ssm:PutParameter`, that must succeed.
    #[track_caller]
    pub fn call(&self, action: &str, input: Value) -> Value {
        let (service, name) = action.split_once(':').unwrap();
        let prefix = match service {
            "ssm" => "AmazonSSM",
            "kms" => "TrentService",
            other => other,
        };
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &format!("{prefix}.{name}"))];
        let answer = MOTO.send_as_administrator(service, &headers, &input.to_string());
        assert_eq!(answer.status, 200, "{action}: {}", answer.body);
        serde_json::from_str(&answer.body).unwrap_or_default()
    }

    /// Makes the role `secrets-<namespace>`, which that namespace's ServiceAccount `default` may assume.
    pub fn admit(&self, namespace: &str, actions: &[&str]) {
        let name = format!("secrets-{namespace}");
        let trust = json!({"Version": "2012-10-17", "Statement": []}).to_string();
        MOTO.iam("CreateRole", &[("RoleName", &name), ("AssumeRolePolicyDocument", &trust)]);
        self.allow(namespace, actions);
    }

    /// Replaces the policy of that role.
    pub fn allow(&self, namespace: &str, actions: &[&str]) {
        let name = format!("secrets-{namespace}");
        MOTO.iam("PutRolePolicy", &[("RoleName", &name), ("PolicyName", "p"), ("PolicyDocument", &policy(actions))]);
    }

    /// The data of a Secret with the access key of a new user.
    pub fn access_key(&self, user: &str, actions: &[&str]) -> [(&'static str, String); 2] {
        let key = MOTO.create_user(user, actions);
        [("AWS_ACCESS_KEY_ID", key.access_key_id().into()), ("AWS_SECRET_ACCESS_KEY", key.secret_access_key().into())]
    }

    /// Applies the AwsConnection that is named as the sandbox's namespace. `spec` may replace the default `auth`.
    #[track_caller]
    pub fn connect(&self, t: &Sandbox, spec: &str) {
        let role = format!("arn:aws:iam::{ACCOUNT}:role/secrets-{{namespace}}");
        let mut whole = json!({"region": REGION, "endpoint": self.url, "auth": {"webIdentity": {"roleArn": role}}});
        whole.as_object_mut().unwrap().append(yaml(&spec.replace("$NS", &t.ns)).as_object_mut().unwrap());
        let metadata = json!({"name": t.ns});
        t.try_apply(
            json!({"apiVersion": "secretsource.dev/v1", "kind": "AwsConnection", "metadata": metadata, "spec": whole}),
        )
        .ok();
    }

    /// A shell in which AWS's own SDKs use the emulator, as its administrator.
    pub fn for_shell(&self, shell: Shell) -> Shell {
        let shell =
            shell.set("AWS_ENDPOINT_URL", MOTO.url.trim_end_matches('/')).set("AWS_EC2_METADATA_DISABLED", true);
        let shell = shell.set("AWS_ACCESS_KEY_ID", MOTO.administrator.access_key_id());
        shell.set("AWS_SECRET_ACCESS_KEY", MOTO.administrator.secret_access_key())
    }

    /// The bodies of the requests for an action that have come through the front.
    pub fn calls(&self, action: &str) -> Vec<String> {
        let state = self.front.state.lock().unwrap();
        state.calls.iter().filter(|(called, _)| called == action).map(|(_, body)| body.clone()).collect()
    }

    pub fn throttle(&self, action: &str, times: usize) {
        self.front.state.lock().unwrap().throttled = (action.into(), times);
    }

    pub fn set_life_of_credentials(&self, life: Duration) {
        self.front.state.lock().unwrap().life = Some(life);
    }

    /// As if the controller's clock were behind.
    pub fn end_credentials_early(&self) {
        self.front.state.lock().unwrap().ends.values_mut().for_each(|end| *end = Timestamp::UNIX_EPOCH);
    }
}

impl Front {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let seen = Seen::receive(stream)?;
        let Answer { status, body } =
            if seen.method == "POST" { self.answer(&seen) } else { Answer { status: 404, body: String::new() } };
        write!(stream, "HTTP/1.1 {status} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
    }

    fn answer(&self, seen: &Seen) -> Answer {
        let target = seen.headers.get("x-amz-target").and_then(|target| target.split_once('.'));
        let action = target.map_or_else(|| form_field(&seen.body, "Action"), |(_, action)| action.into());
        let error = |code: &str| Answer { status: 400, body: json!({"__type": code, "message": "canary"}).to_string() };
        let mut state = self.state.lock().unwrap();
        state.calls.push((action.clone(), seen.body.clone()));
        if state.throttled.0 == action && state.throttled.1 > 0 {
            state.throttled.1 -= 1;
            return error("ThrottlingException");
        }
        let signature = seen.headers.get("authorization").map_or("", String::as_str);
        if state.ends.iter().any(|(key, end)| signature.contains(key) && *end <= Timestamp::now()) {
            state.calls.push(("expired".into(), String::new()));
            return error("ExpiredTokenException");
        }
        let life = state.life.unwrap_or(Duration::from_secs(3600));
        drop(state);
        if action == "AssumeRoleWithWebIdentity" {
            self.assume_role(seen, life)
        } else {
            MOTO.send(&seen.headers, &seen.body)
        }
    }

    fn assume_role(&self, seen: &Seen, life: Duration) -> Answer {
        let error = |status, code| Answer {
            status,
            body: format!("<ErrorResponse><Error><Type>Sender</Type><Code>{code}</Code></Error></ErrorResponse>"),
        };
        let spec = json!({"token": form_field(&seen.body, "WebIdentityToken"), "audiences": ["sts.amazonaws.com"]});
        let review = self.api.post("/apis/authentication.k8s.io/v1/tokenreviews", &json!({"spec": spec})).ok();
        let Some(user) = review["status"]["user"]["username"].as_str() else {
            return error(400, "InvalidIdentityToken");
        };
        let role = form_field(&seen.body, "RoleArn");
        let namespace = role.rsplit_once("role/secrets-").map_or("", |(_, namespace)| namespace);
        if user != format!("system:serviceaccount:{namespace}:default") {
            return error(403, "AccessDenied");
        }
        let fields =
            ["Action", "Version", "RoleArn", "RoleSessionName"].map(|name| (name, form_field(&seen.body, name)));
        let request = form(&fields.each_ref().map(|(name, value)| (*name, value.as_str())));
        let Answer { status, body } = MOTO.send_as_administrator("sts", &[("content-type", FORM)], &request);
        let mut state = self.state.lock().unwrap();
        let end = Timestamp::now() + life;
        state.ends.insert(element(&body, "AccessKeyId").into(), end);
        Answer { status, body: body.replace(element(&body, "Expiration"), &end.to_string()) }
    }
}

/// moto encodes a form again before it checks the signature, so this must be Python's spelling.
fn form(fields: &[(&str, &str)]) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED))))
        .join("&")
}

fn form_field(form: &str, name: &str) -> String {
    let value = form.split('&').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
    percent_decode_str(value.unwrap_or_default()).decode_utf8_lossy().into()
}
