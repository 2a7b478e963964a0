//! The `trackevent` command.

fn main() -> std::process::ExitCode {
    trackevent::__command()
}
