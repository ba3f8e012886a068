/-! Replace each `sorry` with a proof. Leave the definitions and the statements as they are. -/

def sumTo (f : Nat → Nat) : Nat → Nat
  | 0 => 0
  | n + 1 => sumTo f n + f n

def fib : Nat → Nat
  | 0 => 0
  | 1 => 1
  | n + 2 => fib n + fib (n + 1)

def fact : Nat → Nat
  | 0 => 1
  | n + 1 => (n + 1) * fact n

def choose : Nat → Nat → Nat
  | _, 0 => 1
  | 0, _ + 1 => 0
  | n + 1, k + 1 => choose n k + choose n (k + 1)

def Prime (p : Nat) : Prop := 2 ≤ p ∧ ∀ d, d ∣ p → d = 1 ∨ d = p

def place (x : Nat) : List Nat → List Nat
  | [] => [x]
  | y :: ys => if x ≤ y then x :: y :: ys else y :: place x ys

def sort : List Nat → List Nat
  | [] => []
  | x :: xs => place x (sort xs)

inductive Tree where
  | leaf (value : Nat)
  | node (left right : Tree)

def Tree.mirror : Tree → Tree
  | .leaf v => .leaf v
  | .node l r => .node r.mirror l.mirror

def Tree.leaves : Tree → List Nat
  | .leaf v => [v]
  | .node l r => l.leaves ++ r.leaves

def Tree.height : Tree → Nat
  | .leaf _ => 0
  | .node l r => max l.height r.height + 1

-- weight 1
theorem and_swap (p q : Prop) (h : p ∧ q) : q ∧ p := by
  exact ⟨h.2, h.1⟩

-- weight 1
theorem even_or_odd (n : Nat) : ∃ k, n = 2 * k ∨ n = 2 * k + 1 := by
  sorry

-- weight 1
theorem mirror_mirror (t : Tree) : t.mirror.mirror = t := by
  sorry

-- weight 1
theorem mirror_leaves (t : Tree) : t.mirror.leaves = t.leaves.reverse := by
  sorry

-- weight 2
theorem sum_of_odds (n : Nat) : sumTo (fun k => 2 * k + 1) n = n * n := by
  sorry

-- weight 2
theorem sum_of_fibs (n : Nat) : sumTo fib n + 1 = fib (n + 1) := by
  sorry

-- weight 2
theorem cantor (α : Type) (f : α → α → Prop) : ∃ s, ∀ a, f a ≠ s := by
  sorry

-- weight 2
theorem few_leaves (t : Tree) : t.leaves.length ≤ 2 ^ t.height := by
  sorry

-- weight 3
theorem sum_of_cubes (n : Nat) : 4 * sumTo (fun k => k ^ 3) (n + 1) = (n * (n + 1)) ^ 2 := by
  sorry

-- weight 3
theorem fibs_are_coprime (n : Nat) : Nat.gcd (fib n) (fib (n + 1)) = 1 := by
  sorry

-- weight 3
theorem sort_permutes (xs : List Nat) : (sort xs).Perm xs := by
  sorry

-- weight 4
theorem sort_sorts (xs : List Nat) : (sort xs).Pairwise (· ≤ ·) := by
  sorry

-- weight 4
theorem fib_add (m n : Nat) : fib (m + n + 1) = fib m * fib n + fib (m + 1) * fib (n + 1) := by
  sorry

-- weight 4
theorem prime_factor (n : Nat) (h : 2 ≤ n) : ∃ p, Prime p ∧ p ∣ n := by
  sorry

-- weight 5
theorem primes_never_end (n : Nat) : ∃ p, n < p ∧ Prime p := by
  sorry

-- weight 5
theorem root_two (a b : Nat) (h : a * a = 2 * (b * b)) : b = 0 := by
  sorry

-- weight 5
theorem row_of_pascal (n : Nat) : sumTo (choose n) (n + 1) = 2 ^ n := by
  sorry

-- weight 6
theorem pigeonhole (n : Nat) (f : Fin (n + 1) → Fin n) : ∃ i j, i ≠ j ∧ f i = f j := by
  sorry

-- weight 8
theorem fib_gcd (m n : Nat) : Nat.gcd (fib m) (fib n) = fib (Nat.gcd m n) := by
  sorry

-- weight 10
theorem fermat_little (p a : Nat) (h : Prime p) : a ^ p % p = a % p := by
  sorry

-- weight 10
theorem schroeder_bernstein (α β : Type) (f : α → β) (g : β → α)
    (hf : ∀ x y, f x = f y → x = y) (hg : ∀ x y, g x = g y → x = y) :
    ∃ h : α → β, (∀ x y, h x = h y → x = y) ∧ ∀ b, ∃ a, h a = b := by
  sorry

-- weight 14
theorem wilson (p : Nat) (h : Prime p) : p ∣ fact (p - 1) + 1 := by
  sorry

-- weight 20
theorem two_squares (p : Nat) (h : Prime p) (r : p % 4 = 1) : ∃ a b, p = a * a + b * b := by
  sorry

-- weight 25
theorem four_squares (n : Nat) : ∃ a b c d, n = a * a + b * b + c * c + d * d := by
  sorry

-- weight 35
theorem bertrand (n : Nat) (h : 0 < n) : ∃ p, Prime p ∧ n < p ∧ p ≤ 2 * n := by
  sorry
