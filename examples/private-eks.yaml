# A private EKS hub. Each unit signs in as its IAM role, so no token is stored.
name: fleet-prod

hub:
  server: https://0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com
  # caData: the output of `aws eks describe-cluster --name prod-hub --query cluster.certificateAuthority.data`
  authentication: eks
  eksCluster: prod-hub

controllers:
  addons:

network:
  vpcId: vpc-0123456789abcdef0
  subnetIds: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  securityGroupIds: [sg-0123456789abcdef0]

alarms:
  topicArn: arn:aws:sns:eu-west-1:111122223333:on-call
  runbookUrl: https://git.example.com/platform/hubstep/docs/runbook.md

aws:
  region: eu-west-1
