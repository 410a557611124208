//! Reads the values of a `vaultFolder` source. Each listing and each secret passes the gate by itself.

use std::{sync::Arc, time::Instant};

use serde::Deserialize;

use super::secret::{check_kv_response, no_secret};
use crate::{
    api::{KvFolder, KvSecret},
    model::{Fault, Footprint, PackedValues, Reason, Values},
    providers::{
        Caller,
        roles::ValueStore,
        shared_reads::SharedReads,
        vault::{
            Vault,
            engines::{
                Reads,
                mount_cache::with_mount,
                mounts::{Engine, Mount, reserved_path},
            },
            gate::{Operation, ReadOperation},
            http::Request,
            identity::Identity,
            rules::Access,
        },
    },
};

/// Secrets and folders at any depth, deleted ones included.
const MOST_ENTRIES: usize = 256;
const LARGEST_MIB: usize = 2;

impl ValueStore<KvFolder> for Vault {
    async fn fetch(&self, caller: &Caller, folder: &KvFolder, since: Instant) -> Result<Arc<PackedValues>, Fault> {
        let (mut all, mut footprint) = (Values::default(), 0);
        for name in self.names_below(caller, folder, since).await? {
            let secret = KvSecret { path: format!("{}/{name}", folder.path), version: None };
            let values = match self.read(caller, &secret, since).await {
                Err(fault) if fault.is_absence() => continue,
                result => result?.unpack(),
            };
            footprint += values.footprint() + (values.fields.len() + values.nulls.len()) * name.len();
            if footprint > LARGEST_MIB << 20 {
                return Err(at_folder(too_large(&format!("{LARGEST_MIB} MiB")), folder));
            }
            add_below(&mut all, &name, &values).map_err(|fault| at_folder(fault, folder))?;
        }
        if all == Values::default() {
            return Err(at_folder(no_secret(), folder));
        }
        Ok(all.pack())
    }
}

impl Vault {
    /// The relative path of every secret.
    async fn names_below(&self, caller: &Caller, top: &KvFolder, since: Instant) -> Result<Vec<String>, Fault> {
        // Each of these is empty or ends with a slash.
        let mut folders = vec![String::new()];
        let (mut secrets, mut entries) = (Vec::new(), 0);
        while let Some(relative) = folders.pop() {
            let mut path = format!("{}/{relative}", top.path);
            path.pop();
            for name in self.read(caller, &KvFolder { path }, since).await? {
                entries += 1;
                if entries > MOST_ENTRIES {
                    let fault = too_large(&format!("{MOST_ENTRIES} secrets and folders"));
                    return Err(at_folder(fault, top));
                }
                let list = if name.ends_with('/') { &mut folders } else { &mut secrets };
                list.push(format!("{relative}{name}"));
            }
        }
        Ok(secrets)
    }
}

fn at_folder(fault: Fault, folder: &KvFolder) -> Fault {
    fault.at(format_args!("Vault folder {}", folder.path.escape_debug()))
}

fn too_large(limit: &str) -> Fault {
    Fault::waiting(Reason::TooLarge, format!("it holds more than the limit of {limit}; name a smaller folder"))
}

fn add_below(all: &mut Values, name: &str, values: &Values) -> Result<(), Fault> {
    let below = |key: &String| format!("{name}/{key}");
    for (key, value) in &values.fields {
        if all.fields.insert(below(key), value.clone()).is_some() {
            let message = "a key with a slash has the same name as a key of a deeper secret; rename one of them";
            return Err(Fault::waiting(Reason::DuplicateKey, message));
        }
    }
    all.types.extend(values.types.iter().map(|(key, type_)| (below(key), *type_)));
    all.nulls.extend(values.nulls.iter().map(below));
    Ok(())
}

/// Lists one level. The name of a folder ends with a slash.
impl Operation for KvFolder {
    type Answer = Vec<String>;

    fn path(&self) -> String {
        self.path.clone()
    }

    fn access(&self) -> Access {
        Access::List
    }

    async fn run(&self, identity: &Identity) -> Result<Vec<String>, Fault> {
        with_mount(identity, &self.path, |mount| list(identity, mount, &self.path)).await
    }
}

impl ReadOperation for KvFolder {
    fn shared(reads: &Reads) -> &SharedReads<Self, Vec<String>> {
        &reads.listings
    }
}

async fn list(identity: &Identity, mount: Arc<Mount>, path: &str) -> Result<Vec<String>, Fault> {
    #[derive(Deserialize)]
    struct Listing {
        keys: Vec<String>,
    }
    let folder = format!("{path}/");
    let inside = folder.strip_prefix(&mount.path).unwrap_or_default();
    let request = match mount.engine {
        Engine::Kv1 => Request::list(&folder),
        Engine::Kv2 => Request::list(format!("{}metadata/{inside}", mount.path)),
        Engine::Reserved => return Err(reserved_path()),
        Engine::Pki | Engine::Transit | Engine::Other => {
            return Err(Fault::stalled(Reason::WrongEngine, "the mount is not a KV engine; correct the path"));
        }
    };
    let response = identity.send(&request).await?;
    if response.is_absent() {
        return Ok(Vec::new());
    }
    check_kv_response(&request, &response)?;
    let mut names = response.data::<Listing>()?.keys;
    // One more than the limit shows that it is passed.
    names.truncate(MOST_ENTRIES + 1);
    names.shrink_to_fit();
    Ok(names)
}
