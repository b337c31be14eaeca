<?xml version="1.0"?>
<!-- Three verified steps. The tree owns the retries, so run the verifier with verifier.yaml. -->
<root BTCPP_format="4" main_tree_to_execute="PutCupInBin">

  <BehaviorTree ID="PutCupInBin">
    <Sequence>
      <Script code="task := 'put the red cup in the bin'; advice := ''; reasoning := ''; stop_early := true"/>
      <SubTree ID="VerifiedStep" subtask="grasp red cup" task="{task}" stop_early="{stop_early}" advice="{advice}" reasoning="{reasoning}"/>
      <SubTree ID="VerifiedStep" subtask="move grasped object to bin" task="{task}" stop_early="{stop_early}" advice="{advice}" reasoning="{reasoning}"/>
      <SubTree ID="VerifiedStep" subtask="release" task="{task}" stop_early="{stop_early}" advice="{advice}" reasoning="{reasoning}"/>
    </Sequence>
  </BehaviorTree>

  <!-- Succeeds only on PASS. After a failure, {advice} says why it stopped: retry (none are left),
       replan, look_again (no verdict) or abort (the verifier or the skill is out of order). -->
  <BehaviorTree ID="VerifiedStep">
    <Sequence>
      <Script code="advice := 'retry'"/>
      <RetryUntilSuccessful num_attempts="4">
        <Sequence _failureIf="advice != 'retry'">
          <Script code="advice := 'abort'"/>
          <BeginSubtask task="{task}" subtask="{subtask}" attempt_id="{attempt}"/>
          <!-- On done or a warning, RunSkill is halted, and the step is verified as usual. Its
               halt must return only once the robot has stopped. -->
          <ReactiveFallback>
            <ShouldStop attempt_id="{attempt}" stopped_on="{stopped_on}" _failureIf="!stop_early"/>
            <RunSkill subtask="{subtask}"/>
          </ReactiveFallback>
          <Script code="advice := 'look_again'"/>
          <!-- After UNKNOWN, ask again without moving. A dead verifier sends no result. -->
          <RetryUntilSuccessful num_attempts="4">
            <Timeout msec="60000" _failureIf="advice != 'look_again'">
              <Verify attempt_id="{attempt}" advice="{advice}" reasoning="{reasoning}"/>
            </Timeout>
          </RetryUntilSuccessful>
        </Sequence>
      </RetryUntilSuccessful>
    </Sequence>
  </BehaviorTree>

</root>
