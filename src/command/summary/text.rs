//! A summary's lines as a table for the terminal.

use super::figures::{ColumnId, Figures};
use super::layout::Layout;
use super::lines::Line;
use crate::read::summary::table::{Table, cell, readable_in};

pub fn table(lines: &[Line<'_>], layout: &Layout) -> Table {
    if layout.has_baseline {
        return comparison(lines, layout);
    }
    let is_shown =
        |it: &ColumnId| it.is_in_text(layout.known.contains(it)) || layout.named.contains(it);
    let columns: Vec<_> = ColumnId::all().filter(is_shown).collect();
    let headings: Vec<_> = columns.iter().map(|it| it.name).collect();
    let mut table = Table::new(&headings, layout.heading);
    for line in lines {
        let cells = columns.iter().map(|&column| shown(&line.now.shown, column));
        table.push(cells.collect(), line.callers.len(), &line.label());
    }
    table
}

/// Gives the change in each column that was named, or else in the total.
fn comparison(lines: &[Line<'_>], layout: &Layout) -> Table {
    let changing = if layout.named.is_empty() { &[ColumnId::TOTAL][..] } else { &layout.named };
    let mut columns = vec![ColumnId::COUNT];
    if layout.named.is_empty() {
        columns.extend(ColumnId::named("mean"));
    }
    columns.extend(changing.iter().filter(|&&it| it != ColumnId::COUNT));

    let mut headings = Vec::new();
    for column in &columns {
        headings.extend([column.name, "was"]);
        if changing.contains(column) {
            headings.extend(["change", "%"]);
        }
    }
    let mut table = Table::new(&headings, layout.heading);
    for line in lines {
        let (now, before) = (&line.now.shown, &line.before.shown);
        let mut cells = Vec::new();
        for &column in &columns {
            cells.extend([shown(now, column), shown(before, column)]);
            if changing.contains(&column) {
                cells.extend(change(now, before, column));
            }
        }
        table.push(cells, line.callers.len(), &line.label());
    }
    table
}

fn shown(figures: &Figures, column: ColumnId) -> String {
    cell(column.unit, figures[column], figures.count())
}

/// As an amount, and in percent.
fn change(now: &Figures, before: &Figures, column: ColumnId) -> [String; 2] {
    let figure = |side: &Figures| if side.count() == 0 { Some(0) } else { side[column] };
    let Some((new, old)) = figure(now).zip(figure(before)) else {
        return ["-".to_owned(), "-".to_owned()];
    };
    let sign = if new < old { '-' } else { '+' };
    let percent = match (now.count(), before.count()) {
        (1.., 0) => "new".to_owned(),
        (0, 1..) => "gone".to_owned(),
        _ if old == 0 => "-".to_owned(),
        _ => format!("{:+.1}%", (new as f64 / old as f64 - 1.0) * 100.0),
    };
    [format!("{sign}{}", readable_in(column.unit, new.abs_diff(old))), percent]
}
