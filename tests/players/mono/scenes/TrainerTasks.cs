// Tasks that a learner with fixed rows, or without memory, cannot solve as it should.
using System;
using System.Linq;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using UnityEngine;
using Random = UnityEngine.Random;

static class OffsetScenes {
    // learn_reach, but a fifth of its agents decide in each tick.
    [Scene("learn_reach_offsets")]
    static void Reach() => DecideAtOffsets(5, Enumerable.Range(0, 12).Select(i => SceneAgent.Spawn<ReachAgent>(
        "point" + i, "Reach", 2, null, period: 0, maxStep: 150, setup: agent => agent.VectorSize = 4)).ToArray());

    // DecisionRequester has no offset in 2.0.1.
    public static void DecideAtOffsets(int period, SceneAgent[] agents) => Engine.AfterFixed += () => {
        foreach (var agent in agents) {
            if ((Recorder.Tick + agent.Number) % period == 0) agent.RequestDecision();
            else agent.RequestAction();
        }
    };
}

// Acts once for each decision, however long its period is.
abstract class ChoosingAgent : SceneAgent {
    bool isChoosing;

    protected abstract float[] See();
    protected abstract void Choose(ActionBuffers actions);

    protected sealed override float[] Observe() {
        isChoosing = true;
        return See();
    }

    protected sealed override void Act(ActionBuffers actions) {
        if (!isChoosing || Decisions == 0) return;
        isChoosing = false;
        Choose(actions);
    }
}

// Observes one of three cues, and not its wall. A decision earns 1 for the cue as SmallWall, and for
// the choice after the cue as BigWall. As in like_walljump, the behavior is set after an episode began.
class WallAgent : ChoosingAgent {
    int cue;
    bool isBig, needsWall;

    [Scene("learn_two_walls")]
    static void Build() {
        var jumpers = Enumerable.Range(0, 8).Select(i => Spawn<WallAgent>(
            "jumper" + i, "SmallWall", 0, new[] { 3 }, period: 2, setup: agent => agent.VectorSize = 3)).ToArray();
        Engine.AfterFixed = () => {
            foreach (var jumper in jumpers.Where(jumper => jumper.needsWall && jumper.Decisions > 0)) {
                jumper.needsWall = false;
                if (Random.Range(0, 2) == 0) continue;
                jumper.isBig = !jumper.isBig;
                jumper.SwitchBehavior(jumper.isBig ? "BigWall" : "SmallWall");
            }
        };
    }

    protected override float[] See() {
        var vector = new float[3];
        vector[cue = Random.Range(0, 3)] = 1;
        return vector;
    }

    protected override void Choose(ActionBuffers actions) {
        if (actions.DiscreteActions[0] == (isBig ? cue + 1 : cue) % 3) Give(1);
        if (Decisions < 4 + Number % 3) return;
        needsWall = true;
        End();
    }
}

// Three members, of whom one has the key, may stay (0) or fall (1) at three decisions. Falling costs
// 0.1. The group earns 1 at its end if the one with the key has fallen and another has not.
// The statistic "Won" is 1 or 0 for each game.
class KeyAgent : ChoosingAgent {
    bool hasKey, falls;

    [Scene("learn_to_fall")]
    static void Build() {
        for (int i = 0; i < 8; i++) Engine.AfterFixed += Dungeon("hero" + i);
    }

    static Action Dungeon(string name) {
        var group = new SimpleMultiAgentGroup();
        var party = Enumerable.Range(0, 3).Select(i => Spawn<KeyAgent>(
            name + "_" + i, "Hero", 0, new[] { 2 }, period: 1, setup: agent => agent.VectorSize = 2)).ToArray();
        int clock = 0;
        Action lineUp = () => {
            var holder = party[Random.Range(0, 3)];
            foreach (var hero in party) {
                hero.hasKey = hero == holder;
                hero.falls = false;
                hero.gameObject.SetActive(true);
                hero.Join(group);
            }
            clock = 0;
        };
        lineUp();
        return () => {
            if (++clock < 4) {
                foreach (var hero in party.Where(hero => hero.falls && hero.gameObject.activeSelf)) {
                    hero.Give(-.1f);
                    hero.Remove(destroy: false);
                }
                return;
            }
            var standing = party.Where(hero => hero.gameObject.activeSelf).ToArray();
            bool won = standing.Any() && !standing.Any(hero => hero.hasKey);
            Academy.Instance.StatsRecorder.Add("Won", won ? 1 : 0);
            if (won) GiveGroup(group, 1);
            EndGroup(group, interrupted: false);
            lineUp();
        };
    }

    protected override float[] See() => new[] { hasKey ? 1f : 0, Decisions / 3f };
    protected override void Choose(ActionBuffers actions) => falls = actions.DiscreteActions[0] == 1;
}

// Sees a side (-0.5 or 0.5) and one of three choices only at its first decision. Each of the next three
// earns 1/6 for that choice, and 1/6 less a sixth of the distance between its continuous action and the
// side. One wrong choice is masked, anew at each decision, and costs 100. The agents decide at offsets.
// The best return is 1. Without memory it is 0.5.
class RecallAgent : ChoosingAgent {
    int cue, masked;
    float side;

    [Scene("learn_recall")]
    static void Build() => OffsetScenes.DecideAtOffsets(2, Enumerable.Range(0, 32).Select(i => Spawn<RecallAgent>(
        "recaller" + i, "Recall", 1, new[] { 3 }, period: 0, setup: agent => agent.VectorSize = 4)).ToArray());

    protected override bool Forbids(int branch, int action) => action == masked;

    protected override void Begin() {
        cue = Random.Range(0, 3);
        side = Random.Range(0, 2) - .5f;
    }

    protected override float[] See() {
        masked = (cue + Random.Range(1, 3)) % 3;
        var vector = new float[4];
        if (Decisions > 0) return vector;
        vector[cue] = 1;
        vector[3] = 2 * side;
        return vector;
    }

    protected override void Choose(ActionBuffers actions) {
        int choice = actions.DiscreteActions[0];
        if (choice == masked) Give(-100);
        if (Decisions > 1) Give(((choice == cue ? 2 : 1) - Math.Abs(actions.ContinuousActions[0] - side)) / 6);
        if (Decisions == 4) End();
    }
}
