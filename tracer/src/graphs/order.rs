//! Which nodes of a graph are certain to be launched before which.

pub struct Order {
    /// Every node, after all that it waits for.
    pub sorted: Vec<usize>,
    /// For each node, a bit for each that it waits for. Empty if the graph is one chain.
    ancestors: Vec<Vec<u64>>,
}

impl Order {
    pub fn new(node_count: usize, edges: &[(usize, usize)]) -> Self {
        let mut children = vec![Vec::new(); node_count];
        let mut waiting_for = vec![0; node_count];
        for &(parent, child) in edges {
            children[parent].push(child);
            waiting_for[child] += 1;
        }
        let mut sorted: Vec<usize> = (0..node_count).filter(|&n| waiting_for[n] == 0).collect();
        let mut visited = 0;
        while let Some(&parent) = sorted.get(visited) {
            visited += 1;
            for &child in &children[parent] {
                waiting_for[child] -= 1;
                if waiting_for[child] == 0 {
                    sorted.push(child);
                }
            }
        }

        let is_chain = (sorted.windows(2)).all(|pair| children[pair[0]].contains(&pair[1]));
        let mut ancestors = Vec::new();
        if !is_chain {
            ancestors = vec![vec![0u64; node_count.div_ceil(64)]; node_count];
            for &parent in &sorted {
                let mut inherited = ancestors[parent].clone();
                inherited[parent / 64] |= 1 << (parent % 64);
                for &child in &children[parent] {
                    let words = ancestors[child].iter_mut().zip(&inherited);
                    words.for_each(|(word, more)| *word |= more);
                }
            }
        }
        Self { sorted, ancestors }
    }

    fn precedes(&self, earlier: usize, later: usize) -> bool {
        (self.ancestors.get(later)).is_none_or(|bits| bits[earlier / 64] >> (earlier % 64) & 1 == 1)
    }

    /// Cuts sorted nodes into runs. The runs launch in order; within one, any order may occur.
    pub fn runs<'a>(&self, nodes: &'a [usize]) -> Vec<&'a [usize]> {
        if self.ancestors.is_empty() {
            return nodes.chunks(1).collect();
        }
        let mut starts: Vec<usize> = Vec::new();
        for (position, &node) in nodes.iter().enumerate() {
            let parallel = |&earlier: &usize| !self.precedes(earlier, node);
            match nodes[..position].iter().position(parallel) {
                Some(first) => starts.retain(|&start| start <= first),
                None => starts.push(position),
            }
        }
        let ends = starts.iter().skip(1).copied().chain([nodes.len()]);
        let run = |(&start, end): (&usize, usize)| &nodes[start..end];
        starts.iter().zip(ends).map(run).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_branches_form_one_run() {
        let order = Order::new(5, &[(0, 1), (1, 2), (0, 3), (2, 4), (3, 4)]);
        assert_eq!(order.sorted, [0, 1, 3, 2, 4]);
        assert_eq!(order.runs(&order.sorted), [&[0][..], &[1, 3, 2], &[4]]);
        assert_eq!(order.runs(&[0, 1, 2]), [[0], [1], [2]]);
    }
}
