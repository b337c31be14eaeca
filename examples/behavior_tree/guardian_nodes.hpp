// The BeginSubtask, ShouldStop and Verify nodes of tree.xml, on BehaviorTree.ROS2.
// Register RunSkill yourself. This header has never been compiled.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include <behaviortree_ros2/bt_action_node.hpp>
#include <behaviortree_ros2/bt_service_node.hpp>
#include <behaviortree_ros2/bt_topic_sub_node.hpp>
#include <guardian_ros/action/verify.hpp>
#include <guardian_ros/msg/progress.hpp>
#include <guardian_ros/srv/begin_subtask.hpp>

namespace guardian_bt
{

// Succeeds once the verifier holds the start frames.
class BeginSubtask : public BT::RosServiceNode<guardian_ros::srv::BeginSubtask>
{
public:
  BeginSubtask(const std::string& name, const BT::NodeConfig& config, const BT::RosNodeParams& ros)
  : RosServiceNode(name, config, ros) {}

  static BT::PortsList providedPorts()
  {
    return providedBasicPorts({BT::InputPort<std::string>("task"),
                               BT::InputPort<std::string>("subtask"),
                               BT::OutputPort<std::string>("attempt_id")});
  }

  bool setRequest(Request::SharedPtr& request) override
  {
    return getInput("task", request->task) && getInput("subtask", request->subtask);
  }

  BT::NodeStatus onResponseReceived(const Response::SharedPtr& response) override
  {
    setOutput("attempt_id", response->attempt_id);
    return response->accepted ? BT::NodeStatus::SUCCESS : BT::NodeStatus::FAILURE;
  }
};

// Succeeds when this attempt looks done or has a warning. It is no safety device.
// It sees only the newest message, so tick the tree faster than watch_hz.
class ShouldStop : public BT::RosTopicSubNode<guardian_ros::msg::Progress>
{
public:
  ShouldStop(const std::string& name, const BT::NodeConfig& config, const BT::RosNodeParams& ros)
  : RosTopicSubNode(name, config, ros) {}

  static BT::PortsList providedPorts()
  {
    return providedBasicPorts({BT::InputPort<std::string>("attempt_id"),
                               BT::OutputPort<std::string>("stopped_on")});
  }

  BT::NodeStatus onTick(const std::shared_ptr<guardian_ros::msg::Progress>& progress) override
  {
    std::string attempt_id;
    const bool ours =
      progress && getInput("attempt_id", attempt_id) && progress->attempt_id == attempt_id;
    if (!ours || (!progress->done && progress->warning.empty())) {
      return BT::NodeStatus::FAILURE;
    }
    setOutput("stopped_on", progress->done ? std::string("done") : progress->warning);
    return BT::NodeStatus::SUCCESS;
  }
};

// Succeeds only on PASS. Halting it cancels the goal.
class Verify : public BT::RosActionNode<guardian_ros::action::Verify>
{
public:
  Verify(const std::string& name, const BT::NodeConfig& config, const BT::RosNodeParams& ros)
  : RosActionNode(name, config, ros) {}

  static BT::PortsList providedPorts()
  {
    return providedBasicPorts({BT::InputPort<std::string>("attempt_id"),
                               BT::OutputPort<std::string>("advice"),
                               BT::OutputPort<std::string>("reasoning")});
  }

  bool setGoal(Goal& goal) override
  {
    return getInput("attempt_id", goal.attempt_id).has_value();
  }

  BT::NodeStatus onResultReceived(const WrappedResult& result) override
  {
    using Verdict = guardian_ros::msg::Verdict;
    const Verdict& verdict = result.result->verdict;
    std::string advice = "abort";
    switch (verdict.advice) {
      case Verdict::CONTINUE: advice = "continue"; break;
      case Verdict::RETRY: advice = "retry"; break;
      case Verdict::REPLAN: advice = "replan"; break;
      case Verdict::LOOK_AGAIN: advice = "look_again"; break;
    }
    setOutput("advice", advice);
    setOutput("reasoning", verdict.reasoning);
    return verdict.outcome == Verdict::PASS ? BT::NodeStatus::SUCCESS : BT::NodeStatus::FAILURE;
  }

  BT::NodeStatus onFailure(BT::ActionNodeErrorCode error) override
  {
    setOutput("advice", std::string("abort"));
    setOutput("reasoning", std::string(BT::toStr(error)));
    return BT::NodeStatus::FAILURE;
  }
};

inline void registerNodes(BT::BehaviorTreeFactory& factory, std::shared_ptr<rclcpp::Node> node)
{
  BT::RosNodeParams ros;
  ros.nh = node;
  ros.server_timeout = std::chrono::seconds(10);
  ros.default_port_value = "guardian/begin_subtask";
  factory.registerNodeType<BeginSubtask>("BeginSubtask", ros);
  ros.default_port_value = "guardian/progress";
  factory.registerNodeType<ShouldStop>("ShouldStop", ros);
  ros.default_port_value = "guardian/verify";
  factory.registerNodeType<Verify>("Verify", ros);
}

}  // namespace guardian_bt
