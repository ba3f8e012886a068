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
  exact ⟨n / 2, by omega⟩

-- weight 1
theorem mirror_mirror (t : Tree) : t.mirror.mirror = t := by
  induction t <;> simp_all [Tree.mirror]

-- weight 1
theorem mirror_leaves (t : Tree) : t.mirror.leaves = t.leaves.reverse := by
  induction t <;> simp_all [Tree.mirror, Tree.leaves]

-- weight 2
theorem sum_of_odds (n : Nat) : sumTo (fun k => 2 * k + 1) n = n * n := by
  induction n <;> grind [sumTo]

-- weight 2
theorem sum_of_fibs (n : Nat) : sumTo fib n + 1 = fib (n + 1) := by
  induction n <;> grind [sumTo, fib]

-- weight 2
theorem cantor (α : Type) (f : α → α → Prop) : ∃ s, ∀ a, f a ≠ s := by
  refine ⟨fun a => ¬ f a a, fun a h => ?_⟩
  have := congrFun h a
  grind

-- weight 2
theorem few_leaves (t : Tree) : t.leaves.length ≤ 2 ^ t.height := by
  induction t with
  | leaf => simp [Tree.leaves, Tree.height]
  | node l r hl hr =>
    have := Nat.pow_le_pow_right Nat.two_pos (Nat.le_max_left l.height r.height)
    have := Nat.pow_le_pow_right Nat.two_pos (Nat.le_max_right l.height r.height)
    simp only [Tree.leaves, Tree.height, List.length_append]
    omega

-- weight 3
theorem sum_of_cubes (n : Nat) : 4 * sumTo (fun k => k ^ 3) (n + 1) = (n * (n + 1)) ^ 2 := by
  induction n with
  | zero => rfl
  | succ n ih => rw [sumTo]; grind

-- weight 3
theorem fibs_are_coprime (n : Nat) : Nat.gcd (fib n) (fib (n + 1)) = 1 := by
  induction n with
  | zero => rfl
  | succ n ih => rw [fib, Nat.gcd_add_self_right, Nat.gcd_comm, ih]

-- weight 3
theorem sort_permutes (xs : List Nat) : (sort xs).Perm xs := by
  have placed (x : Nat) (ys : List Nat) : (place x ys).Perm (x :: ys) := by
    induction ys with
    | nil => exact .refl _
    | cons y ys ih =>
      unfold place
      split
      · exact .refl _
      · exact (ih.cons y).trans (.swap ..)
  induction xs with
  | nil => exact .refl _
  | cons x xs ih => exact (placed ..).trans (ih.cons x)

-- weight 4
theorem sort_sorts (xs : List Nat) : (sort xs).Pairwise (· ≤ ·) := by
  have holds (x z : Nat) (ys : List Nat) : z ∈ place x ys ↔ z = x ∨ z ∈ ys := by
    induction ys <;> grind [place]
  have keeps (x : Nat) (ys : List Nat) (h : ys.Pairwise (· ≤ ·)) : (place x ys).Pairwise (· ≤ ·) := by
    induction ys <;> grind [place, List.pairwise_cons]
  induction xs with
  | nil => exact .nil
  | cons x xs ih => exact keeps _ _ ih

-- weight 4
theorem fib_add (m n : Nat) : fib (m + n + 1) = fib m * fib n + fib (m + 1) * fib (n + 1) := by
  induction n generalizing m with
  | zero => simp [fib]
  | succ n ih =>
    rw [show m + (n + 1) + 1 = m + 1 + n + 1 by omega, ih]
    simp only [fib]
    grind

-- weight 4
theorem prime_factor (n : Nat) (h : 2 ≤ n) : ∃ p, Prime p ∧ p ∣ n := by
  induction n using Nat.strongRecOn with
  | _ n ih =>
    by_cases isPrime : Prime n
    · exact ⟨n, isPrime, Nat.dvd_refl n⟩
    · have ⟨d, divides, _, _⟩ : ∃ d, d ∣ n ∧ d ≠ 1 ∧ d ≠ n := by simpa [Prime, h] using isPrime
      have := Nat.le_of_dvd (by omega) divides
      have := Nat.pos_of_dvd_of_pos divides (by omega)
      have ⟨p, hp, inner⟩ := ih d (by omega) (by omega)
      exact ⟨p, hp, Nat.dvd_trans inner divides⟩

-- weight 5
theorem primes_never_end (n : Nat) : ∃ p, n < p ∧ Prime p := by
  have facts (n : Nat) : 0 < fact n ∧ ∀ k, 0 < k → k ≤ n → k ∣ fact n := by
    induction n with
    | zero => exact ⟨by decide, by omega⟩
    | succ n ih =>
      refine ⟨Nat.mul_pos n.succ_pos ih.1, fun k positive small => ?_⟩
      by_cases last : k = n + 1
      · exact ⟨fact n, by rw [last, fact]⟩
      · exact Nat.dvd_mul_left_of_dvd (ih.2 k positive (by omega)) _
  have ⟨p, hp, divides⟩ := prime_factor (fact n + 1) (by have := (facts n).1; omega)
  refine ⟨p, Nat.lt_of_not_le fun small => ?_, hp⟩
  have := hp.1
  have := Nat.dvd_one.1 ((Nat.dvd_add_iff_right ((facts n).2 p (by omega) small)).2 divides)
  omega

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
