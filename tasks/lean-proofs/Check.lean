/- Replay a compiled module in the kernel, and rule on each of the named lemmas. -/
import Lean
open Lean

def constantsOf (file : String) : IO (Std.HashMap Name ConstantInfo) := do
  let (data, _) ← readModuleData file
  return .ofList (data.constNames.zip data.constants).toList

/-- All that `pending` rests on, as far as `find` knows it. -/
partial def reached (find : Name → Option ConstantInfo) (pending : List Name)
    (seen : NameSet := {}) : NameSet :=
  match pending with
  | [] => seen
  | name :: rest =>
    if seen.contains name then reached find rest seen
    else
      let used := (find name).elim [] (·.getUsedConstantsAsSet.toList)
      reached find (used ++ rest) (seen.insert name)

def isSame (ours theirs : ConstantInfo) : Bool :=
  ours.levelParams == theirs.levelParams && ours.type == theirs.type &&
    match ours, theirs with
    | .defnInfo a, .defnInfo b => a.value == b.value
    | .inductInfo a, .inductInfo b => a.ctors == b.ctors
    | .thmInfo _, .thmInfo _ | .ctorInfo _, .ctorInfo _ | .recInfo _, .recInfo _ => true
    | _, _ => false

def ruling (stated : Std.HashMap Name ConstantInfo) (kernel : Kernel.Environment)
    (name : Name) : String := Id.run do
  let some proved := kernel.find? name | return "it is missing"
  unless isSame stated[name]! proved do return "its statement was changed"
  for used in (reached stated.get? stated[name]!.type.getUsedConstants.toList).toList do
    if let some ours := stated[used]? then
      unless (kernel.find? used).any (isSame ours) do return s!"the definition of {used} was changed"
  for used in (reached kernel.find? [name]).toList do
    if used == ``sorryAx then return "sorry"
    if let some (.axiomInfo _) := kernel.find? used then
      unless used ∈ [``propext, ``Classical.choice, ``Quot.sound] do
        return s!"it rests on the axiom {used}"
  return "proved"

def main (arguments : List String) : IO Unit := do
  initSearchPath (← findSysroot)
  let stated ← constantsOf "statements.olean"
  let replayed ← (← importModules #[{ module := `Init }] {}).replay (← constantsOf "answer.olean")
  for name in arguments do
    IO.println ((ruling stated replayed.toKernelEnv name.toName).replace "\n" " ")
