//! CSV files as spreadsheets save them.

use serde_json::Value;

use crate::support::*;

const NAME: &str = "void scale<é>(float*, int); v2";
const AGENTS: &str = "Node_Id,Agent_Type,Name,Cu_Count\n1,GPU,gfx1151,40\n";

fn table() -> Vec<Vec<String>> {
    let header = "Dispatch_Id|Agent_Id|Kernel_Name|Grid_Size|Counter_Name|Counter_Value|\
                  Start_Timestamp|End_Timestamp";
    let rows = [
        header.to_owned(),
        format!("1|Agent 1|{NAME}|1024|FETCH_SIZE|10.625|342345443821050|342345443824497"),
        format!("2|Agent 1|{NAME}|1024|FETCH_SIZE|2048.5|342345455761306|342345455764472"),
    ];
    let cells = |row: &String| row.split('|').map(str::to_owned).collect();
    rows.iter().map(cells).collect()
}

fn save(table: &[Vec<String>], separator: &str, newline: &str) -> String {
    let cell = |text: &String| match text.contains(separator) {
        true => format!("\"{text}\""),
        false => text.clone(),
    };
    let line = |row: &Vec<String>| row.iter().map(cell).collect::<Vec<_>>().join(separator);
    table.iter().map(|row| line(row) + newline).collect()
}

fn edited(edit: impl FnOnce(&mut Vec<Vec<String>>)) -> Vec<Vec<String>> {
    let mut table = table();
    edit(&mut table);
    table
}

fn folder_with(contents: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.put("app_counter_collection.csv", contents);
    folder.put("app_agent_info.csv", AGENTS);
    folder
}

#[test]
fn every_way_of_saving_gives_the_same_result() {
    let plain = save(&table(), ",", "\n");
    let decimal_commas = edited(|table| {
        (table.iter_mut()).for_each(|row| row[5] = row[5].replace('.', ","));
    });
    let reversed = edited(|table| table.iter_mut().for_each(|row| row.reverse()));
    let lower_case = edited(|table| {
        table[0]
            .iter_mut()
            .for_each(|name| name.make_ascii_lowercase())
    });
    let grouped = edited(|table| table[1][6] = "342,345,443,821,050".into());
    let utf16 = format!("\u{feff}{}", save(&table(), "\t", "\r\n"));
    let forms: [(&str, Vec<u8>); 14] = [
        ("plain", plain.clone().into()),
        (
            "BOM and CRLF",
            format!("\u{feff}{}", save(&table(), ",", "\r\n")).into(),
        ),
        ("no-break spaces", plain.replace(' ', "\u{a0}").into()),
        ("CR", save(&table(), ",", "\r").into()),
        ("no last newline", plain.trim_end().into()),
        ("semicolons", save(&decimal_commas, ";", "\r\n").into()),
        (
            "sep line",
            format!("sep=;\n{}", save(&table(), ";", "\n")).into(),
        ),
        ("column order", save(&reversed, ",", "\n").into()),
        ("case", save(&lower_case, ",", "\n").into()),
        ("blank rows", save(&table(), ",", "\n,,,,,,,\n\n").into()),
        ("title", format!("Run 3, tuned,,\n\n{plain}").into()),
        ("thousands", save(&grouped, ",", "\n").into()),
        (
            "UTF-16",
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("Latin-1", plain.chars().map(|c| c as u8).collect()),
    ];
    for (form, contents) in forms {
        let report = folder_with(contents).report(&["."]);
        assert_eq!(times(&report, "kernels")[NAME], (2, 6613), "{form}");
        let bytes = &report["kernels"][0]["bytes"]["memory"];
        assert_close(bytes, &Value::from(2059.125 * 1024.0), form);
    }
}

#[test]
fn a_bad_cell_is_an_error_that_names_its_row() {
    for (column, cell, cause) in [
        (6, "3.42345E+14", "lost to rounding"),
        (5, "2.14748E+11", "lost to rounding"),
        (7, "####", "not a valid number"),
        (7, "NaN", "End_Timestamp is NaN"),
        (7, "", "End_Timestamp is empty"),
        (2, "", "Kernel_Name is empty"),
    ] {
        let table = edited(|table| table[2][column] = cell.into());
        let folder = folder_with(save(&table, ",", "\r\n\r\n"));
        folder.refuse(
            &["report", "."],
            &["app_counter_collection.csv, row 5", cause],
        );
    }
}

#[test]
fn times_rounded_to_fifteen_digits_are_noticed() {
    let table = edited(|table| {
        for row in &mut table[1..] {
            row[6..].iter_mut().for_each(|time| time.push('0'));
        }
    });
    let folder = folder_with(save(&table, ";", "\r\n"));
    folder.refuse(&["report", "."], &["row 2", "lost to rounding"]);
}

#[test]
fn a_file_cut_within_a_row_is_an_error() {
    let plain = save(&table(), ",", "\n");
    let folder = folder_with(&plain[..plain.len() - 20]);
    folder.refuse(&["report", "."], &["row 3", "cut short"]);
}

#[test]
fn a_sorted_kernel_trace_still_gets_its_counters() {
    let folder = folder_with(save(&table(), ",", "\n"));
    let by_name = format!(
        "Dispatch_Id,Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp
         3,1,a,342345555761306,342345555761407
         1,1,\"{NAME}\",342345443821050,342345443824497
         2,1,\"{NAME}\",342345455761306,342345455764472
         4,1,z,342345655761306,342345655761407"
    );
    folder.put("app_kernel_trace.csv", by_name);
    let report = folder.report(&["."]);
    assert_eq!(dispatches(&report), 4);
    let bytes = &rows(&report, "kernels")[NAME]["bytes"]["memory"];
    assert_close(bytes, &Value::from(2059.125 * 1024.0), "bytes");
}
