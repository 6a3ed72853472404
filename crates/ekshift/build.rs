fn main() {
    // The example is embedded as a folder, and cargo does not otherwise notice a new file in it.
    println!("cargo::rerun-if-changed=example");
}
