//! The image archive and the release script, against a registry on loopback.

use std::fs;

use crate::chart::of_kind;
use crate::support::*;

#[test]
fn the_image_is_reproducible_and_is_published_with_a_chart_that_names_it() {
    let dist = scratch("dist");
    let pack = |file: &str| {
        let mut script = command(repository().join("packaging/image.sh"));
        run(script.args(["/bin/true", "secretsource:1"]).arg(dist.join(file)));
        fs::read(dist.join(file)).unwrap()
    };
    assert!(pack("image-native.tar") == pack("again.tar"));

    let registry = format!("127.0.0.1:{}", free_port());
    let mut server = command(tool("crane"));
    server.args(["registry", "serve", "--address", &registry]);
    let mut server = Process::spawn_quiet(server);
    server.wait_until(|| Api::new(&format!("http://{registry}"), None, "").get("/v2/").result().map(drop));
    let tools = ["crane", "helm"].map(|name| tool(name).parent().unwrap().display().to_string()).join(":");
    let mut publish = command(repository().join("packaging/publish.sh"));
    publish.env("PATH", format!("{tools}:{}", std::env::var("PATH").unwrap()));
    run(publish.arg(&dist).args([&format!("{registry}/org"), "--plain-http"]));

    let version = env!("CARGO_PKG_VERSION");
    let chart = format!("oci://{registry}/org/charts/secretsource:{version}");
    let pulled = run(command(tool("helm")).args(["template", "secretsource", &chart, "--plain-http"]));
    let objects = documents(&pulled[pulled.find("---").unwrap()..]);
    let kinds = std::fs::read_dir(repository().join("crds")).unwrap().count();
    assert_eq!(of_kind(&objects, "CustomResourceDefinition").len(), kinds);
    let image =
        of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap();
    assert_eq!(image, format!("{registry}/org/secretsource:{version}"));
    let platform = if cfg!(target_arch = "aarch64") { "--platform=linux/arm64" } else { "--platform=linux/amd64" };
    let crane = |args: &[&str]| run(command(tool("crane")).arg(platform).args(args).current_dir(&dist));
    crane(&["validate", "--remote", image]);
    let config = yaml(&crane(&["config", image]))["config"].take();
    assert_eq!(config["User"], "65532:65532");
    let dockerfile = fs::read_to_string(repository().join("Dockerfile")).unwrap();
    for setting in ALLOCATOR.map(|(name, value)| format!("{name}={value}")) {
        assert!(config["Env"].as_array().unwrap().contains(&setting.as_str().into()), "{config}");
        assert!(dockerfile.contains(&setting), "the Dockerfile lacks {setting}");
    }
    crane(&["export", image, "files.tar"]);
    let files = run(command("tar").arg("-tf").arg(dist.join("files.tar")));
    assert!(files.contains("etc/ssl/certs/ca-certificates.crt") && !files.contains("bin/sh"), "{files}");
}
