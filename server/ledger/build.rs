fn main() {
    // The migrations are embedded, and the macro that embeds them cannot see a new file.
    println!("cargo::rerun-if-changed=../../migrations");
}
