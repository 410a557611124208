//! Five situations that the guides to migrating describe. Each shows the fault first, and then follows its guide with the
//! commands that `migrate` prints.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const HOOK: &str = "MutatingWebhookConfiguration";

fn adopt(sh: &Shell, printed: &str) {
    sh.run(&step(printed, "kubectl apply"));
    sh.run(&format!("{} --timeout=90s", step(printed, "kubectl wait")));
}

fn varying_lines(sh: &Shell, render: &str) -> usize {
    let [a, b] = [(); 2].map(|()| sh.run(render));
    a.lines().zip(b.lines()).filter(|(a, b)| a != b).count()
}

/// Writes the wrapper that Argo CD would build, and returns the command that builds it.
fn wrapper(sh: &Shell, chart: &str, namespace: &str, values: Value, more: &str) -> &'static str {
    let entry = json!({"name": chart, "releaseName": chart, "namespace": namespace, "valuesInline": values});
    sh.run(&format!("mkdir -p charts; cp -r $CHARTS/{chart} charts/"));
    sh.write("kustomization.yaml", format!("helmCharts: [{entry}]\ncomponents: [secrets]\n{more}"));
    "kustomize build --enable-helm"
}

fn a_running_helm_release_moves_over_unchanged(helm: &str, upgrade: &str, pin: bool) {
    let t = Sandbox::new();
    let hook = Webhook::start(&t, "injector", "injector-cert", Reload::Never);
    let sh = Shell::with_helm(helm).at(&t).set("CHART", format!("--set=port={} ./mesh", hook.port));
    sh.run("cp -r $CHARTS/mesh .; helm install mesh $CHART");
    let render = "helm template mesh $CHART -n $NS";
    assert_eq!(varying_lines(&sh, render), 6);
    if pin {
        t.pin();
    }
    let live = || (["injector-cert", "operator-cert", "operator-ca"].map(|name| t.secret(name)), t.bundle(HOOK, &t.ns));
    let (before, load) = (live(), Load::start(&t));

    let printed = sh.run(&format!("secretsource migrate <({render}) <({render}) -n $NS --out secrets --existing"));
    assert!(printed.contains("Secret trust-bundle: is empty"), "{printed}");
    adopt(&sh, &printed);
    let upgrade = step(&printed, upgrade).replace("CHART", "$CHART");
    sh.run(&upgrade);
    sh.run("helm get manifest mesh | secretsource check -");
    sh.run(&step(&printed, "helm template").replace("CHART", "$CHART"));
    sh.run(&upgrade.replace("--take-ownership", ""));
    assert_eq!(live(), before);
    assert_eq!(t.get("Deployment", "injector").unwrap()["metadata"]["generation"], 1);

    let build = wrapper(&sh, "mesh", &t.ns, json!({"port": hook.port}), "");
    assert_eq!(sh.run(&format!("{build} | tee built.yaml")), sh.run(build));
    // Helm puts its own label and annotations on what it applies, and those are no drift for another manager.
    sh.run("kubectl diff --server-side -f built.yaml");
    load.assert_no_failure();
    t.delete(HOOK, &t.ns);
}

#[test]
fn a_chart_with_lookup_becomes_deterministic_under_helm_4() {
    a_running_helm_release_moves_over_unchanged("helm", "HELM_PLUGINS=", false);
}

#[test]
fn a_chart_with_lookup_becomes_deterministic_under_helm_3_with_the_pin() {
    a_running_helm_release_moves_over_unchanged("helm3", "helm upgrade", true);
}

#[test]
fn an_adopted_uuid_is_unchanged_by_the_run_that_follows_the_move() {
    let t = Sandbox::new();
    let sh = Shell::new().at(&t);
    sh.write("api/Chart.yaml", "{apiVersion: v2, name: api, version: 1.0.0}");
    let template = "apiVersion: v1\nkind: Secret\nmetadata: {name: api}\nstringData:\n  token: {{ uuidv4 | quote }}\n";
    sh.write("api/templates/secret.yaml", template);
    sh.run("helm install api ./api");
    let before = t.secret("api");

    let migrate = "secretsource migrate <(helm template api ./api) <(helm template api ./api) -n $NS --out secrets";
    adopt(&sh, &sh.run(&format!("{migrate} --existing")));
    sh.run(&format!("{migrate}; kubectl apply --server-side --field-manager=helm -f secrets/secretsources.yaml"));
    assert_eq!(t.caught_up("api")["spec"]["adopt"], "IfPresent");
    assert_eq!(t.secret("api"), before);
}

fn no_sync_can_split_a_pair_from_its_bundle(apply: &str, pin: bool) {
    let t = Sandbox::new();
    let hook = Webhook::start(&t, "mapper", "mapper-tls", Reload::After(Duration::from_millis(300)));
    let sh = Shell::new().at(&t);
    sh.run(&format!("for i in 1 2; do helm template mapper $CHARTS/mapper --set port={} >$i.yaml; done", hook.port));
    sh.run(&format!("{apply} -f 1.yaml"));
    eventually("an admission", || Load::once(&t));
    sh.run(&format!("{apply} -f 2.yaml -l part=webhook"));
    eventually("the outage", || ensure(Load::once(&t).is_err_and(|error| error.contains("x509")), "admitted"));
    sh.run(&format!("{apply} -f 1.yaml"));
    if pin {
        t.pin();
    }
    let (before, load) = (t.secret("mapper-tls"), Load::start(&t));

    adopt(&sh, &sh.run("secretsource migrate 1.yaml 2.yaml -n $NS --out secrets --existing"));
    let pace = "patches: [{target: {kind: SecretSource}, patch: '- {op: add, path: /spec/rotation, value: {settle: 3s, overlap: 1s}}'}]";
    let build = wrapper(&sh, "mapper", &t.ns, json!({"port": hook.port}), pace);
    sh.run(&format!("{build} >built.yaml; {apply} -f built.yaml -l part=webhook; {apply} -f built.yaml"));
    t.ready("mapper-tls");
    assert_eq!((t.secret("mapper-tls"), t.bundle(HOOK, &t.ns)), (before.clone(), before["ca.crt"].clone()));

    sh.run("secretsource rotate mapper-tls --wait --until retired --timeout 90s");
    sh.run(&format!("{apply} -f built.yaml -l part=webhook"));
    let after = t.secret("mapper-tls");
    assert!(after["tls.crt"] != before["tls.crt"] && !t.bundle(HOOK, &t.ns).contains(&before["ca.crt"]));
    load.assert_no_failure();
    t.delete(HOOK, &t.ns);
}

#[test]
fn a_partial_sync_breaks_no_admission_under_client_side_apply_with_the_pin() {
    no_sync_can_split_a_pair_from_its_bundle("kubectl apply", true);
}

#[test]
fn a_partial_sync_breaks_no_admission_under_server_side_apply() {
    no_sync_can_split_a_pair_from_its_bundle("kubectl apply --server-side", false);
}

#[test]
fn a_placeholder_can_no_longer_replace_a_live_certificate() {
    let t = Sandbox::new();
    let (sh, authority) = (Shell::new().at(&t), Authority::new("company"));
    let store =
        |pair: &Pair| t.vault().put(&format!("{}/api", t.ns), json!({"tls.pem": pair.cert, "key.pem": pair.key}));
    let mut pairs = vec![authority.issue(&["api.example.com"])];
    store(&pairs[0]);
    let manifest = |cert: &str, key: &str| {
        let metadata =
            json!({"name": "api", "annotations": {"avp.kubernetes.io/path": format!("secret/data/{}/api", t.ns)}});
        let data = json!({"tls.crt": cert, "tls.key": key});
        json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata, "stringData": data})
    };
    sh.write(
        "manifests/api.json",
        manifest("<tls.pem>", &format!("<path:secret/data/{}/api#key.pem>", t.ns)).to_string(),
    );
    t.try_apply(manifest(&pairs[0].cert, &pairs[0].key)).ok();
    sh.run("kubectl apply -f manifests");
    assert_eq!(t.secret("api")["tls.crt"], "<tls.pem>");
    sh.fails("secretsource check manifests", 1, "placeholder");

    adopt(&sh, &sh.run("secretsource migrate manifests/ -n $NS --out secrets --tool helm"));
    assert_eq!(Pair::of(&t.secret("api")).as_ref(), pairs.first());
    sh.run("mv manifests/api.json .; cp secrets/secretsources.yaml manifests; secretsource check manifests");

    // Killed as by the kernel, at a later moment of a refresh each time.
    for round in 0..4 {
        pairs.push(authority.issue(&["api.example.com"]));
        store(pairs.last().unwrap());
        t.annotate("api", "refresh", &round.to_string());
        std::thread::sleep(Duration::from_millis(15 * round));
        t.controller().kill();
        assert!(pairs.contains(&Pair::of(&t.secret("api")).unwrap()));
        t.controller().restart();
    }
    t.secret_where("api", |data| Pair::of(data).as_ref() == pairs.last());

    t.guard("deny");
    sh.fails("kubectl apply -f api.json", 1, "placeholder");
    assert_eq!(Pair::of(&t.secret("api")).as_ref(), pairs.last());
}

#[test]
fn argo_cd_gets_the_password_and_ca_of_a_registry_that_it_deploys() {
    let t = Sandbox::cluster_wide();
    let argo = t.neighbour();
    let sh = Shell::new().at(&t).with_vault(&t.vault());
    let here = |comment| {
        let text = documented("guides/bootstrap-a-registry.md", comment)
            .replace("namespace: argocd", &format!("namespace: {}", argo.ns));
        let text = text.replace("allow: argocd/", &format!("allow: {}/", argo.ns));
        text.replace("namespace: registry", &format!("namespace: {}", t.ns))
            .replace("\"registry/", &format!("\"{}/", t.ns))
    };
    sh.run("for i in 1 2; do helm template registry $CHARTS/registry >$i.yaml; done");
    let ca = |file| {
        data_of(documents(&sh.run(file)).iter().find(|o| o["type"] == "kubernetes.io/tls").unwrap()).remove("ca.crt")
    };
    assert_ne!(ca("cat 1.yaml"), ca("cat 2.yaml"), "a copy of the CA in git would be good for one render");

    // Argo CD's side comes first, before anything that it needs.
    argo.apply(&here("# Argo CD's side"));
    argo.patch("ConfigMap", "argocd-tls-certs-cm", json!({"data": {"git.example.com": "theirs"}}));
    argo.complaint("registry-repo", &["registry-core"]);
    sh.run("secretsource migrate 1.yaml 2.yaml -n $NS --out secrets --push --generate registry-core/ADMIN_PASSWORD");
    let build = wrapper(&sh, "registry", &t.ns, json!({}), &here("# The wrapper's patches"));
    let built = sh.run(&format!("{build} | tee built.yaml"));
    assert_eq!(built, sh.run(build));
    sh.run("secretsource check built.yaml");
    t.apply(&built);

    let (core, repository) = (t.secret("registry-core"), argo.secret("registry-repo"));
    assert!(repository["password"] == core["ADMIN_PASSWORD"] && core["ADMIN_PASSWORD"] != "Default12345");
    assert_eq!(
        argo.get("Secret", "registry-repo").unwrap()["metadata"]["labels"]["argocd.argoproj.io/secret-type"],
        "repository"
    );
    let certs = json!({"git.example.com": "theirs", "registry.example.com": t.secret("registry-ingress")["ca.crt"]});
    argo.wait("ConfigMap", "argocd-tls-certs-cm", |map| map["data"] == certs);
    assert_eq!((core["secret"].len(), core["CSRF_KEY"].len()), (16, 32));
    assert!(core["tls.key"].starts_with("-----BEGIN RSA PRIVATE KEY-----"));
    let htpasswd = t.secret("registry-htpasswd");
    assert!(bcrypt::verify("default-robot-password", htpasswd["htpasswd"].strip_prefix("robot:").unwrap()).unwrap());
    assert_eq!(htpasswd["CACHE_PASSWORD"], "");
}

#[test]
fn decrypted_values_move_to_vault_once_and_rendering_needs_them_no_more() {
    let t = Sandbox::new();
    let sh = Shell::new().at(&t).with_vault(&t.vault());
    // What the plugin hands to Helm when it works. When it does not, there is no render.
    let sh = sh.set("DECRYPTED", r#"{db: {password: " canary pä$$\n"}, apiKey: "007"}"#);
    let render = r#"helm template shop $CHARTS/shop -f <(echo "$DECRYPTED")"#;
    sh.fails("helm template shop $CHARTS/shop", 1, "is required");
    sh.fails(&format!("{render} | secretsource check -"), 1, "holds Secret data");
    sh.run(&format!("{render} | kubectl apply -f -"));
    let before = t.secret("shop-db");

    let printed = sh.run(&format!(
        "secretsource migrate <({render}) <({render}) -n $NS --out secrets --push --literal shop-db/user"
    ));
    assert!(!printed.contains("canary"));
    sh.fails("grep -r canary .", 1, "");
    adopt(&sh, &printed);
    let build = wrapper(&sh, "shop", &t.ns, json!({"db": {"password": "dummy-1"}, "apiKey": "dummy-2"}), "");
    let built =
        sh.run(&format!("{build} | tee built.yaml; secretsource check built.yaml; kubectl apply -f built.yaml"));
    assert!(!built.contains("dummy") && !built.contains("checksum"), "{built}");
    assert_eq!((t.secret("shop-db"), &*before["password"]), (before.clone(), " canary pä$$\n"));

    // The restart entry does what the checksum did.
    t.vault().put(&format!("{}/shop-db", t.ns), json!({"password": "new", "apiKey": "007"}));
    t.annotate("shop-db", "refresh", "1");
    t.wait("Deployment", "shop", |shop| {
        shop["spec"]["template"]["metadata"]["annotations"].to_string().contains("restart.")
    });
    assert_eq!(t.secret("shop-db")["password"], "new");
}
