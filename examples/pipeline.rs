//! A model's pipeline with numbered stages. Without the `record` feature, no trace of it is left.
//!
//! `TRACKEVENT=pipeline.perfetto-trace cargo run --example pipeline`
//!
//! In your own crate, depend on `trackevent` with `default-features = false`, and add a feature
//! such as `profiling = ["trackevent/record"]`.

use trackevent::{Recording, counter, scope};

const STAGES: usize = 3;
const WIDTH: usize = 256;

fn main() -> trackevent::Result<()> {
    let _recording = Recording::from_env()?;
    let mut state = vec![1.0; WIDTH];
    for token in 1..=4 {
        scope!(cat: "model", "GenerateNextToken", token);
        for stage in 0..STAGES {
            scope!(cat: "model", format_args!("RunPipeline[{stage}]"), width = state.len());
            state = dense_layer(&state, stage);
        }
        counter!(cat: "model", "tokens generated", token);
    }
    println!("The first output is {:.3}.", state[0]);
    Ok(())
}

fn dense_layer(input: &[f32], stage: usize) -> Vec<f32> {
    let weight = |row: usize, column: usize| ((row * column + stage) as f32).sin();
    let sum = |row| input.iter().enumerate().map(|(at, it)| it * weight(row, at)).sum::<f32>();
    (0..WIDTH).map(|row| sum(row).tanh()).collect()
}
