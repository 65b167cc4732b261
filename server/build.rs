//! Builds the console's browser half, if this toolchain can, for the binary to embed.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=../app");
    println!("cargo::rerun-if-changed=../Cargo.lock");

    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    let libraries = PathBuf::from(String::from_utf8(libraries.stdout)?.trim());
    if libraries.is_dir() {
        let wasm = compile(&out)?;
        return wasm_bindgen_cli_support::Bindgen::new()
            .input_path(wasm)
            .out_name("console")
            .web(true)?
            .typescript(false)
            .remove_name_section(true)
            .generate(&out);
    }

    println!(
        "cargo::warning=the console is built without live updates; for those, run `rustup target add {TARGET}` and build again"
    );
    // The toolchain's list of components changes when the target is added.
    if let Some(components) =
        libraries.ancestors().nth(2).map(|rustlib| rustlib.join("components")).filter(|list| list.exists())
    {
        println!("cargo::rerun-if-changed={}", components.display());
    }
    fs::write(out.join("console.js"), "")?;
    fs::write(out.join("console_bg.wasm"), "")?;
    Ok(())
}

fn compile(out: &Path) -> Result<PathBuf> {
    let profile = if env::var("PROFILE")? == "release" { "wasm-release" } else { "wasm-dev" };
    // Beside the profiles' folders, so that check, clippy and test builds share it.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("wasm");
    let status = Command::new(env::var("CARGO")?)
        .args([
            "rustc",
            "--package",
            "purgeboard-app",
            "--lib",
            "--crate-type",
            "cdylib",
            "--features",
            "hydrate",
        ])
        .args(["--target", TARGET, "--profile", profile, "--target-dir"])
        .arg(&target_dir)
        // These are meant for the outer build: clippy's driver, and flags for the host's linker.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .status()?;
    ensure!(status.success(), "the console's browser half did not build");
    Ok(target_dir.join(TARGET).join(profile).join("purgeboard_app.wasm"))
}
